include(${CMAKE_CURRENT_LIST_DIR}/linked.cmake)
find_package(nlohmann_json REQUIRED)
find_package(Boost 1.75 CONFIG REQUIRED)  # for PFR, which is only headers
find_package(CLI11 REQUIRED)
find_path(PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
pkg_check_modules(JEMALLOC REQUIRED IMPORTED_TARGET jemalloc)
