# The three ways in which a library is built. NAME is its folder in SOURCES.
include(ExternalProject)

# from_files(NAME [AS archive] FILES glob... [EXCEPT regex] [HEADERS glob... [INTO folder]] [INCLUDE folder...]
#            [DEFINE macro...])
# For a library that has nothing to configure. Paths are relative to its source.
function(from_files name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "AS;EXCEPT;INTO" "FILES;HEADERS;INCLUDE;DEFINE")
  foreach(kind FILES HEADERS INCLUDE)
    list(TRANSFORM arg_${kind} PREPEND ${SOURCES}/${name}/ REGEX "^[^/]")
  endforeach()
  file(GLOB files ${arg_FILES})
  if(arg_EXCEPT)
    list(FILTER files EXCLUDE REGEX ${arg_EXCEPT})
  endif()
  add_library(${name} STATIC ${files})
  target_include_directories(${name} PRIVATE ${arg_INCLUDE} ${prefix}/include)
  target_compile_definitions(${name} PRIVATE ${arg_DEFINE})
  set_target_properties(${name} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${prefix}/lib)
  if(arg_AS)
    set_target_properties(${name} PROPERTIES OUTPUT_NAME ${arg_AS})
  endif()
  if(arg_HEADERS)
    file(GLOB headers ${arg_HEADERS})
    file(COPY ${headers} DESTINATION ${prefix}/include/${arg_INTO})
  endif()
  keep_licence(${name})
endfunction()

# from_cmake(NAME [COLD] [FOLDER subfolder] [FLAG flag] [AFTER library...] [ON option...] [OFF option...]
#            [SET name=value...])
# COLD marks a library whose speed does not matter, so that it is built small.
function(from_cmake name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COLD" "FOLDER;FLAG" "AFTER;ON;OFF;SET")
  string(JOIN " " flags ${CMAKE_C_FLAGS_RELEASE} ${arg_FLAG})
  if(arg_COLD)
    string(REPLACE -O2 -Os flags ${flags})
  endif()
  list(APPEND arg_OFF BUILD_SHARED_LIBS BUILD_TESTING)
  list(TRANSFORM arg_ON APPEND =ON)
  list(TRANSFORM arg_OFF APPEND =OFF)
  set(settings ${arg_ON} ${arg_OFF} ${arg_SET} ${common_settings} CMAKE_BUILD_TYPE=Release CMAKE_C_FLAGS_RELEASE=${flags}
      CMAKE_CXX_FLAGS_RELEASE=${flags} CMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER}
      CMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE} CMAKE_INSTALL_PREFIX=${prefix} CMAKE_INSTALL_LIBDIR:PATH=lib
      CMAKE_FIND_ROOT_PATH=${prefix} CMAKE_PREFIX_PATH=${prefix} PKG_CONFIG_EXECUTABLE=false)  # finds nothing of the host
  list(TRANSFORM settings PREPEND -D)
  ExternalProject_Add(${name} SOURCE_DIR ${SOURCES}/${name} SOURCE_SUBDIR "${arg_FOLDER}" DEPENDS ${arg_AFTER}
                      CMAKE_ARGS -Wno-dev ${settings} USES_TERMINAL_BUILD ON)
  keep_licence(${name})
endfunction()

# from_configure(NAME [WITH option...] MAKE target INSTALL target...)
function(from_configure name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MAKE" "WITH;INSTALL")
  set(target "--target=${CMAKE_C_COMPILER_TARGET} --sysroot=${CMAKE_SYSROOT} ${CMAKE_C_FLAGS}")
  ExternalProject_Add(${name} SOURCE_DIR ${SOURCES}/${name}
    CONFIGURE_COMMAND <SOURCE_DIR>/configure --host=${CMAKE_C_COMPILER_TARGET} --prefix=${prefix} ${arg_WITH}
                      "CC=${CMAKE_C_COMPILER} ${target}" "CXX=${CMAKE_CXX_COMPILER} ${target}"
                      "CFLAGS=${CMAKE_C_FLAGS_RELEASE} -g0" "CXXFLAGS=${CMAKE_C_FLAGS_RELEASE} -g0"
                      "LDFLAGS=${CMAKE_EXE_LINKER_FLAGS}" AR=${CMAKE_AR} RANLIB=${CMAKE_RANLIB} NM=${CMAKE_NM}
    BUILD_COMMAND make ${arg_MAKE}
    INSTALL_COMMAND make ${arg_INSTALL})
  keep_licence(${name})
endfunction()

# from_debian(PACKAGE HEADER...)
# For a library that is only headers, which Debian's package installs as they are.
function(from_debian package)
  foreach(header IN LISTS ARGN)
    file(CREATE_LINK /usr/include/${header} ${prefix}/include/${header} SYMBOLIC)
  endforeach()
  file(COPY /usr/share/doc/${package}/copyright DESTINATION ${prefix}/licenses/${package} FOLLOW_SYMLINK_CHAIN)
  execute_process(COMMAND dpkg-query -W -f "\${source:Package} \${source:Version}\\n" ${package}
                  OUTPUT_FILE ${prefix}/licenses/${package}/version COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(keep_licence name)
  file(GLOB texts ${SOURCES}/${name}/COPYING* ${SOURCES}/${name}/LICEN[CS]E* ${SOURCES}/${name}/debian/copyright)
  file(COPY ${texts} DESTINATION ${prefix}/licenses/${name} FOLLOW_SYMLINK_CHAIN)
  file(STRINGS ${SOURCES}/${name}/debian/changelog newest LIMIT_COUNT 1)
  string(REGEX REPLACE " \\((.*)\\).*" " \\1" version "${newest}")
  file(WRITE ${prefix}/licenses/${name}/version "${version}\n")
endfunction()
