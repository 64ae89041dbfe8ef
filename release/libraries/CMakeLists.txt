# Builds the libraries that opfit links to, as static archives, into CMAKE_INSTALL_PREFIX. SOURCES holds the unpacked
# packages of sources.txt. cmake/prebuilt.cmake reads the result.
cmake_minimum_required(VERSION 3.25)
project(opfit_libraries LANGUAGES C CXX)

set(prefix ${CMAKE_INSTALL_PREFIX})
set(CMAKE_BUILD_TYPE Release)
if(EMSCRIPTEN)
  set(optimization -Os)
  # Each configure check links a program. This stops after the linker, and saves seconds each time.
  set(common_settings "CMAKE_EXE_LINKER_FLAGS=--oformat=bare -sMEMORY64=1")
else()
  set(optimization -O2)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(common_settings CMAKE_POSITION_INDEPENDENT_CODE=ON)
endif()
set(CMAKE_C_FLAGS_RELEASE "${optimization} -DNDEBUG -w -ffp-contract=off -ffile-prefix-map=${SOURCES}/=")
set(CMAKE_CXX_FLAGS_RELEASE ${CMAKE_C_FLAGS_RELEASE})
set(CMAKE_CXX_STANDARD 17)
find_program(CMAKE_C_COMPILER_LAUNCHER ccache REQUIRED)
set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_C_COMPILER_LAUNCHER})
file(MAKE_DIRECTORY ${prefix}/include)
file(COPY NOTICE.txt /usr/share/common-licenses/Apache-2.0 DESTINATION ${prefix}/licenses)
include(recipes.cmake)

include(models.cmake)
include(pictures.cmake)
if(NOT EMSCRIPTEN)
  include(tiff.cmake)
  include(sound.cmake)
endif()

if(WIN32)
  from_cmake(mimalloc ON MI_INSTALL_TOPLEVEL OFF MI_OVERRIDE MI_BUILD_SHARED MI_BUILD_OBJECT MI_BUILD_TESTS)
elseif(NOT EMSCRIPTEN)
  # jemalloc stops if the system's pages are larger than it was built for. On Arm they have 4, 16 or 64 kB.
  set(page_bits 12)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    set(page_bits 16)
  endif()
  from_configure(jemalloc WITH --with-lg-page=${page_bits} --with-lg-hugepage=21 --disable-stats --disable-doc
                 MAKE lib/libjemalloc_pic.a INSTALL install_include install_lib_static STATIC_LIBS=lib/libjemalloc_pic.a)
endif()
