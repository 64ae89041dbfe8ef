# For model files, profiles and the engine.
from_debian(libboost1.81-dev boost)
from_debian(libcli11-dev CLI)
from_debian(libprotozero-dev protozero)
from_debian(nlohmann-json3-dev nlohmann)

from_files(fmtlib AS fmt FILES src/format.cc HEADERS include/fmt)
from_files(flatbuffers FILES src/util.cpp HEADERS include/flatbuffers)
from_files(highway AS hwy FILES hwy/aligned_allocator.cc hwy/per_target.cc hwy/targets.cc HEADERS hwy
           DEFINE HWY_STATIC_DEFINE)
from_files(pugixml FILES src/pugixml.cpp HEADERS src/*.hpp)
from_files(yaml-cpp FILES src/*.cpp HEADERS include/yaml-cpp)
target_compile_options(yaml-cpp PRIVATE -include cstdint)

block()
  set(HAVE_SYS_UIO_H_01 0)
  configure_file(${SOURCES}/snappy/snappy-stubs-public.h.in ${prefix}/include/snappy-stubs-public.h)
endblock()
from_files(snappy FILES snappy.cc snappy-sinksource.cc snappy-stubs-internal.cc HEADERS snappy.h)

from_files(zlib AS z FILES *.c EXCEPT "/gz[a-z]*\\.c$" HEADERS zlib.h zconf.h)
from_files(bzip2 AS bz2 FILES blocksort.c bzlib.c *compress.c *table.c huffman.c HEADERS bzlib.h)
from_cmake(libzip COLD FLAG -Wno-incompatible-function-pointer-types AFTER zlib bzip2
           OFF BUILD_TOOLS BUILD_REGRESS BUILD_EXAMPLES BUILD_DOC ENABLE_LZMA ENABLE_COMMONCRYPTO ENABLE_GNUTLS
               ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_WINDOWS_CRYPTO)

if(WIN32)
  set(undeclared H5_HAVE_VASPRINTF)  # MinGW has the function, but hides it
elseif(EMSCRIPTEN)
  set(no_exceptions -DFE_INVALID=0)  # WebAssembly has no floating-point exceptions
endif()
from_cmake(hdf5 COLD FLAG ${no_exceptions} AFTER zlib
           ON HDF5_NO_PACKAGES HDF5_DISABLE_COMPILER_WARNINGS
           OFF HDF5_BUILD_TOOLS HDF5_BUILD_UTILS HDF5_BUILD_EXAMPLES HDF5_ENABLE_EMBEDDED_LIBINFO HDF5_ENABLE_ALL_WARNINGS
               HDF5_ENABLE_NONSTANDARD_FEATURES HDF5_ENABLE_SZIP_SUPPORT ${undeclared})
