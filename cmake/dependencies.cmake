if(OPFIT_LIBRARIES)
  include(${CMAKE_CURRENT_LIST_DIR}/prebuilt.cmake)
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/need.cmake)
need_package(libboost1.81-dev Boost 1.76 CONFIG)  # only headers
need_package(libcli11-dev CLI11)
need_package(nlohmann-json3-dev nlohmann_json)
find_path(PROTOZERO_INCLUDE protozero/pbf_reader.hpp)
if(NOT PROTOZERO_INCLUDE)
  list(APPEND opfit_missing libprotozero-dev)
endif()

# With glibc's malloc, large graphs take twice as long.
add_library(opfit_allocator INTERFACE IMPORTED)
if(LINUX)
  find_package(PkgConfig QUIET)
  need_module(libjemalloc-dev JEMALLOC jemalloc)
  target_link_libraries(opfit_allocator INTERFACE PkgConfig::JEMALLOC)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/linked.cmake)
