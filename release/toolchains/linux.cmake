# Linux with glibc 2.28 or newer, on the CPU named by CMAKE_SYSTEM_PROCESSOR: clang and lld, over conda-forge's sysroot.
# libstdc++ is linked statically, since that of an old system lacks C++20.
set(CMAKE_SYSTEM_NAME Linux)

file(REAL_PATH ${CMAKE_CURRENT_LIST_DIR}/../../build-release/tools/linux-${CMAKE_SYSTEM_PROCESSOR} tools)
set(triple ${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu)
file(GLOB gcc ${tools}/lib/gcc/${triple}/*)

set(CMAKE_SYSROOT ${tools}/${triple}/sysroot)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_C_COMPILER_TARGET ${triple})
set(CMAKE_CXX_COMPILER_TARGET ${triple})
set(CMAKE_ASM_COMPILER_TARGET ${triple})

# char is signed, as on the other platforms. On Arm it would be unsigned.
set(CMAKE_C_FLAGS_INIT "--gcc-install-dir=${gcc} -fsigned-char -ffunction-sections -fdata-sections")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-fuse-ld=lld-22 -static-libstdc++ -static-libgcc -pthread -Wl,--gc-sections,--icf=safe,-z,noexecstack")
endforeach()

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
