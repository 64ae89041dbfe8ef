# opfit_library(FOLDER [FLAT] [HOT glob...] [USES target...])
# Makes the target opfit_FOLDER from the sources below src/FOLDER, or with FLAT from those directly in it.
function(opfit_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "FLAT" "" "HOT;USES")
  string(REPLACE "/" "_" target "opfit_${folder}")
  if(arg_FLAT)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  else()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  endif()
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(NOT sources)  # EMPTY-GUARD
    file(CONFIGURE OUTPUT empty.cpp CONTENT "")  # EMPTY-GUARD
    set(sources ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)  # EMPTY-GUARD
  endif()  # EMPTY-GUARD
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(${target} PUBLIC fmt::fmt ${arg_USES})

  foreach(pattern IN LISTS arg_HOT)
    file(GLOB_RECURSE hot CONFIGURE_DEPENDS ${folder}/${pattern})
    if(hot)
      # g++ crashes on a header that was precompiled at another level.
      set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS "-O2;-ftree-vectorize" SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()

  if(OPFIT_PRECOMPILE AND folder STREQUAL "graph")
    target_precompile_headers(${target} PRIVATE <algorithm> <filesystem> <functional> <list> <map> <memory> <optional>
                              <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector> <fmt/core.h>)
  elseif(OPFIT_PRECOMPILE)
    target_precompile_headers(${target} REUSE_FROM opfit_graph)
  endif()
endfunction()

# opfit_embed(TARGET NAME FILE...)
# Builds text files into a target. "embedded/NAME.inc" lists them as {"file name", "contents"}, one entry each.
function(opfit_embed target name)
  set(entries "")
  foreach(path IN LISTS ARGN)
    file(READ ${path} contents)
    get_filename_component(file_name ${path} NAME)
    string(APPEND entries "{\"${file_name}\", R\"embedded(${contents})embedded\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(output ${PROJECT_BINARY_DIR}/generated/embedded/${name}.inc)
  file(WRITE ${output}.new "${entries}")
  file(COPY_FILE ${output}.new ${output} ONLY_IF_DIFFERENT)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()
