# Without JBIG, whose library is under the GPL, and LERC, which holds maps.
from_files(libzstd AS zstd FILES lib/common/*.c lib/compress/*.c lib/decompress/*.c HEADERS lib/zstd*.h
           DEFINE ZSTD_DISABLE_ASM)
target_compile_options(libzstd PRIVATE -Os)
from_cmake(xz-utils COLD OFF HAVE_GETOPT_LONG)  # which leaves out the programs
from_cmake(tiff COLD AFTER libjpeg-turbo libwebp libzstd xz-utils zlib
           ON jpeg lzma webp zlib zstd
           OFF cxx jbig lerc libdeflate tiff-contrib tiff-docs tiff-tests tiff-tools)
