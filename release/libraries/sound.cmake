from_cmake(libsoxr OFF BUILD_TESTS WITH_DEV_TRACE WITH_LSR_BINDINGS WITH_OPENMP)

from_cmake(libogg OFF INSTALL_DOCS)
from_files(libvorbis AS vorbis FILES lib/*.c EXCEPT "/(barkmel|psytune|tone)\\.c$" HEADERS include/vorbis INCLUDE lib)
add_dependencies(libvorbis libogg)
from_cmake(flac COLD AFTER libogg
           OFF BUILD_CXXLIBS BUILD_DOCS BUILD_EXAMPLES BUILD_PROGRAMS INSTALL_MANPAGES WITH_ASM WITH_FORTIFY_SOURCE
               WITH_STACK_PROTECTOR)
from_files(opus FILES celt/*.c silk/*.c silk/float/*.c src/*.c EXCEPT "(_demo|_compare)\\.c$" HEADERS include/*.h INTO opus
           INCLUDE include celt silk silk/float DEFINE OPUS_BUILD VAR_ARRAYS HAVE_LRINTF)
from_cmake(mpg123 FOLDER ports/cmake OFF BUILD_LIBOUT123 BUILD_PROGRAMS)
# libsndfile reads MP3 only if it can write it too.
from_files(lame AS mp3lame FILES libmp3lame/*.c HEADERS include/lame.h INTO lame INCLUDE include
           DEFINE STDC_HEADERS HAVE_STDINT_H ieee754_float32_t=float)
foreach(cold opus lame)
  target_compile_options(${cold} PRIVATE -Os)
endforeach()

from_cmake(libsndfile COLD FLAG -DFLAC__NO_DLL AFTER flac lame libvorbis mpg123 opus
           OFF BUILD_EXAMPLES BUILD_PROGRAMS ENABLE_CPACK
           SET Vorbis_Enc_LIBRARY=${prefix}/lib/libvorbis.a Vorbis_File_LIBRARY=${prefix}/lib/libvorbis.a)
