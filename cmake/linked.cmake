# The libraries that opfit links to. Projects that use the installed opfit read this file too.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(pugixml REQUIRED)
find_package(JPEG REQUIRED)
pkg_check_modules(EXIF REQUIRED IMPORTED_TARGET libexif)
pkg_check_modules(FLATBUFFERS REQUIRED IMPORTED_TARGET flatbuffers)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(SNAPPY REQUIRED IMPORTED_TARGET snappy)
pkg_check_modules(SNDFILE REQUIRED IMPORTED_TARGET sndfile)
pkg_check_modules(SOXR REQUIRED IMPORTED_TARGET soxr)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)
pkg_check_modules(TIFF REQUIRED IMPORTED_TARGET libtiff-4)
pkg_check_modules(WEBP REQUIRED IMPORTED_TARGET libwebp libwebpdemux)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)

# Programs link HDF5 statically, since the shared library loads curl and its many libraries at every start. Debian's
# archives cannot go into a shared object, so the Python module takes the shared library.
if(NOT TARGET opfit_hdf5)
  pkg_check_modules(HDF5 REQUIRED hdf5)
  find_package(ZLIB REQUIRED)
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
