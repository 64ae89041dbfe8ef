find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

set_directory_properties(PROPERTIES COMPILE_OPTIONS "")  # nanobind's own sources are built here
file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(_native STABLE_ABI ${sources})  # takes effect only in a wheel that asks for it
target_link_libraries(_native PRIVATE opfit_report)
# Only the entry point is exported, so that nothing can clash with another library in the process.
if(LINUX)
  target_link_options(_native PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/opfit)

if(WIN32)
  set_target_properties(_native PROPERTIES SUFFIX .pyd)  # nanobind would ask the Python of the building machine
endif()

if(SKBUILD)
  install(TARGETS _native DESTINATION opfit)
  install(TARGETS opfit DESTINATION opfit/bin)
endif()
if(SKBUILD AND OPFIT_LIBRARIES)
  file(GLOB nanobind_licence ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
  install(FILES ${nanobind_licence} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/libraries/nanobind)
  install(DIRECTORY ${OPFIT_LIBRARIES}/licenses/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/libraries)
endif()
