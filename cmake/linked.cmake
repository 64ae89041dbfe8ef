# The libraries that opfit links to. Projects that use the installed opfit read this file too.
include(${CMAKE_CURRENT_LIST_DIR}/need.cmake)
find_package(Threads REQUIRED)
need_package(pkg-config PkgConfig)
need_package(libfmt-dev fmt)
need_package(libjpeg-dev JPEG)
need_package(libpugixml-dev pugixml)
need_package(zlib1g-dev ZLIB)
need_module(libexif-dev EXIF libexif)
need_module(libflatbuffers-dev FLATBUFFERS flatbuffers)
need_module(libhdf5-dev HDF5 hdf5)
need_module(libhwy-dev HIGHWAY libhwy)
need_module(libsnappy-dev SNAPPY snappy)
need_module(libsndfile1-dev SNDFILE sndfile)
need_module(libsoxr-dev SOXR soxr)
need_module(libtiff-dev TIFF libtiff-4)
need_module(libwebp-dev WEBP libwebp libwebpdemux)
need_module(libyaml-cpp-dev YAML yaml-cpp)
need_module(libzip-dev ZIP libzip)
if(APPLE AND NOT TARGET PkgConfig::STB)  # Homebrew has no stb, so the one file that includes it compiles it
  find_path(STB_INCLUDE stb_image.h PATH_SUFFIXES stb REQUIRED)
  add_library(PkgConfig::STB INTERFACE IMPORTED)
  target_include_directories(PkgConfig::STB INTERFACE ${STB_INCLUDE})
  target_compile_definitions(PkgConfig::STB INTERFACE STB_IMAGE_IMPLEMENTATION)
elseif(NOT APPLE)
  need_module(libstb-dev STB stb)
endif()
stop_if_any_is_missing()

if(fmt_VERSION VERSION_GREATER_EQUAL 12)  # or its core.h would lack fmt::format
  target_compile_definitions(fmt::fmt INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()

# Programs link HDF5 statically, since the shared library loads curl and its many libraries at every start. Debian's
# archives cannot go into a shared object, so the Python module takes the shared library.
if(NOT TARGET opfit_hdf5)
  find_library(HDF5_ARCHIVE libhdf5.a HINTS ${HDF5_LIBRARY_DIRS} REQUIRED)
  find_library(HDF5_HL_ARCHIVE libhdf5_hl.a HINTS ${HDF5_LIBRARY_DIRS} REQUIRED)
  find_library(HDF5_HL_SHARED hdf5_hl HINTS ${HDF5_LIBRARY_DIRS} REQUIRED)
  find_library(SZIP_LIBRARY sz REQUIRED)
  add_library(opfit_hdf5 INTERFACE IMPORTED)
  target_include_directories(opfit_hdf5 INTERFACE ${HDF5_INCLUDE_DIRS})
  set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
  target_link_libraries(opfit_hdf5 INTERFACE
    "$<${is_program}:${HDF5_HL_ARCHIVE};${HDF5_ARCHIVE};${SZIP_LIBRARY};ZLIB::ZLIB;${CMAKE_DL_LIBS}>"
    "$<$<NOT:${is_program}>:${HDF5_HL_SHARED};${HDF5_LINK_LIBRARIES}>")
endif()
