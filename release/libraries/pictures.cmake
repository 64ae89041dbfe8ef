if(EMSCRIPTEN)
  set(assembly WITH_SIMD)
endif()
from_cmake(libjpeg-turbo OFF ENABLE_SHARED WITH_TURBOJPEG ${assembly})

file(CONFIGURE OUTPUT empty/config.h CONTENT "")
file(CONFIGURE OUTPUT ${prefix}/include/libexif/_stdint.h CONTENT "#include <stdint.h>\n")
from_files(libexif AS exif FILES libexif/*.c libexif/*/*.c HEADERS libexif/*.h INTO libexif
           INCLUDE . ${PROJECT_BINARY_DIR}/empty DEFINE GETTEXT_PACKAGE="libexif")

file(CONFIGURE OUTPUT stb_image.c CONTENT "#include <stb_image.h>\n")
from_files(libstb AS stb FILES ${PROJECT_BINARY_DIR}/stb_image.c HEADERS stb_image.h DEFINE STB_IMAGE_IMPLEMENTATION)

from_files(libwebp AS webp FILES sharpyuv/*.c src/dec/*.c src/demux/*.c src/dsp/*.c src/enc/*.c src/utils/*.c
           HEADERS src/webp INCLUDE .)
