# Windows on x86-64: clang and lld, over MinGW's headers and libstdc++ for the Universal C Runtime. MinGW's own g++
# cannot be used, since it does not align the stack for AVX.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)

file(REAL_PATH ${CMAKE_CURRENT_LIST_DIR}/../../build-release/tools/windows mingw)
set(triple x86_64-w64-mingw32)
file(GLOB gcc ${mingw}/lib/gcc/${triple}/*)

set(CMAKE_SYSROOT ${mingw}/${triple}/sysroot/usr)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_RC_COMPILER llvm-windres-22)
set(CMAKE_C_COMPILER_TARGET ${triple})
set(CMAKE_CXX_COMPILER_TARGET ${triple})
set(CMAKE_ASM_COMPILER_TARGET ${triple})

set(CMAKE_C_FLAGS_INIT "-ffunction-sections -fdata-sections")
set(CMAKE_CXX_FLAGS_INIT
    "${CMAKE_C_FLAGS_INIT} -nostdinc++ -isystem ${gcc}/include/c++ -isystem ${gcc}/include/c++/${triple}")
set(CMAKE_RC_FLAGS_INIT "--target=${triple} -I${CMAKE_SYSROOT}/include")
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-fuse-ld=lld-22 -B${gcc} -L${gcc} -static -pthread -Wl,--gc-sections,--no-insert-timestamp")
endforeach()

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
