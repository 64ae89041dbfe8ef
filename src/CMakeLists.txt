opfit_library(support USES Threads::Threads)
target_link_libraries(opfit_support PRIVATE $<BUILD_INTERFACE:Boost::headers>)
include(support/platform/sources.cmake)

opfit_library(graph USES opfit_support)

opfit_library(ops USES opfit_graph $<BUILD_INTERFACE:Boost::headers>)

opfit_library(engine USES opfit_ops PkgConfig::HIGHWAY)
# Highway passes constants to intrinsics through parameters, which g++ accepts only when it optimises.
if(NOT CMAKE_BUILD_TYPE MATCHES "Rel")
  set_source_files_properties(engine/simd.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
endif()

opfit_library(formats/common USES opfit_ops PkgConfig::YAML PkgConfig::ZIP
                             $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# Each folder of formats/ that has a format.cpp is a format.
opfit_library(formats FLAT USES opfit_formats_common)
file(GLOB definitions CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/formats formats/*/format.cpp)
foreach(definition IN LISTS definitions)
  get_filename_component(format ${definition} DIRECTORY)
  opfit_library(formats/${format} USES opfit_formats_common)
  target_link_libraries(opfit_formats PUBLIC opfit_formats_${format})
endforeach()
target_link_libraries(opfit_formats_tflite PUBLIC PkgConfig::FLATBUFFERS PkgConfig::ZIP)
target_link_libraries(opfit_formats_keras PRIVATE opfit_hdf5)
target_link_libraries(opfit_formats_openvino PUBLIC pugixml::pugixml)
target_link_libraries(opfit_formats_tensorflow PUBLIC PkgConfig::SNAPPY)

opfit_library(passes USES opfit_engine)

opfit_library(target USES opfit_formats PkgConfig::YAML)
file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/targets/*.yaml)
opfit_embed(opfit_target targets ${profiles})

opfit_library(legalize USES opfit_passes opfit_target)

opfit_library(data USES opfit_graph JPEG::JPEG PkgConfig::EXIF PkgConfig::STB PkgConfig::TIFF PkgConfig::WEBP
                   PkgConfig::SNDFILE PkgConfig::SOXR PkgConfig::ZIP)

opfit_library(quantize USES opfit_passes opfit_data)

opfit_library(runtime USES opfit_passes opfit_formats opfit_data)
# The API's headers are plain structs that depend on nothing, so lower folders take and give them too.
target_include_directories(opfit_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api/include>)
file(GLOB runner CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/opfit/runner/*.py)
opfit_embed(opfit_runtime runner ${runner})
opfit_embed(opfit_runtime versions ${PROJECT_SOURCE_DIR}/python/opfit/versions.py)
file(GLOB drivers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/opfit/compilers/*.py)
opfit_embed(opfit_runtime drivers ${drivers})

opfit_library(compile USES opfit_legalize opfit_quantize)
target_include_directories(opfit_compile PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api/include>)

opfit_library(loaders USES opfit_compile)

opfit_library(language USES opfit_runtime opfit_quantize)

opfit_library(verify USES opfit_compile opfit_runtime opfit_language)

opfit_library(debug USES opfit_verify)

opfit_library(scaling USES opfit_verify)

opfit_library(advice USES opfit_scaling)

opfit_library(ovc USES opfit_formats opfit_data)
target_include_directories(opfit_ovc PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api/include>)

opfit_library(api USES opfit_debug opfit_advice opfit_loaders opfit_ovc)
target_include_directories(opfit_api PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api/include>)
set_source_files_properties(api/describe.cpp PROPERTIES COMPILE_DEFINITIONS OPFIT_VERSION="${PROJECT_VERSION}")

opfit_library(report USES opfit_api nlohmann_json::nlohmann_json)
file(GLOB page CONFIGURE_DEPENDS report/page/*)
opfit_embed(opfit_report page ${page})

opfit_library(cli USES opfit_report CLI11::CLI11)

add_executable(opfit cli/main.cpp)
target_link_libraries(opfit PRIVATE opfit_cli opfit_allocator)
set_target_properties(opfit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(WIN32)
  include(support/platform/windows/program/program.cmake)
endif()
