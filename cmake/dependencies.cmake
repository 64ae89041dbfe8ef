include(${CMAKE_CURRENT_LIST_DIR}/linked.cmake)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_path(PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
