cmake_minimum_required(VERSION 3.25)
project(opfit VERSION 0.1.0 LANGUAGES CXX)

option(OPFIT_TESTS "Build the unit tests and the test tools" ON)
option(OPFIT_PRECOMPILE "Precompile the standard headers" ON)
option(OPFIT_WERROR "Treat warnings as errors" OFF)

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)

add_subdirectory(src)
if(OPFIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
