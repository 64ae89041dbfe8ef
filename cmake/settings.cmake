set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# The default, -O3, takes longer to build. At -O2 alone, g++ vectorizes only loops whose length it knows.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -ftree-vectorize")

# Contraction would make folded weights, and so the written bytes, depend on the CPU.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
if(OPFIT_WERROR)
  add_compile_options(-Werror)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without the first two, each miss runs the preprocessor once more and hashes the precompiled header again.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_DEPEND=1 CCACHE_INODECACHE=1 CCACHE_COMPRESSLEVEL=-1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND OPFIT_PRECOMPILE)
  # Or a precompiled header would differ whenever a header's time does, and ccache would miss.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()
