find_package(GTest REQUIRED)

set(CMAKE_POSITION_INDEPENDENT_CODE OFF)  # or programs and their library could not share a precompiled header

# Tests take longer to optimise than to run.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  add_compile_options(-O0)
endif()

file(GLOB support CONFIGURE_DEPENDS unit/support/*.cpp)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC unit)
target_link_libraries(test_support PUBLIC opfit_engine GTest::gtest)
if(OPFIT_PRECOMPILE)
  target_precompile_headers(test_support PRIVATE unit/support/graphs.h)
endif()

function(opfit_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  if(OPFIT_PRECOMPILE)
    target_precompile_headers(${name} REUSE_FROM test_support)
  endif()
endfunction()

# tests/unit/FOLDER tests src/FOLDER, as the program FOLDER_tests.
foreach(folder graph ops engine formats passes legalize data quantize compile verify api report)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/${folder}/*.cpp)
  if(sources)
    opfit_test_program(${folder}_tests ${sources})
    target_link_libraries(${folder}_tests PRIVATE opfit_${folder} GTest::gtest_main)
    add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  endif()
endforeach()

# tests/tools/NAME is a program that the Python tests call.
file(GLOB tools CONFIGURE_DEPENDS LIST_DIRECTORIES true tools/*)
foreach(tool IN LISTS tools)
  get_filename_component(name ${tool} NAME)
  file(GLOB sources CONFIGURE_DEPENDS ${tool}/*.cpp)
  opfit_test_program(${name} ${sources})
  target_link_libraries(${name} PRIVATE opfit_api)
endforeach()

# tests/fuzz/targets/NAME.cpp is the libFuzzer program fuzz_NAME, which scripts/fuzz builds with clang.
add_library(fuzz_harness OBJECT EXCLUDE_FROM_ALL fuzz/harness.cpp fuzz/memory.cpp fuzz/mutation.cpp)
target_include_directories(fuzz_harness PUBLIC fuzz)
target_link_libraries(fuzz_harness PUBLIC opfit_api)
target_link_options(fuzz_harness INTERFACE -fsanitize=fuzzer LINKER:--wrap=mmap,--wrap=munmap,--wrap=_ZnwmSt11align_val_t)
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/targets/*.cpp)
foreach(source IN LISTS fuzzers)
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
endforeach()
