opfit_library(graph HOT tensor*.cpp USES Threads::Threads)

opfit_library(ops HOT *_kernel*.cpp USES opfit_graph)

opfit_library(engine HOT *_kernel*.cpp USES opfit_ops PkgConfig::HIGHWAY)

opfit_library(formats/common USES opfit_ops PkgConfig::YAML $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

opfit_library(formats/onnx USES opfit_formats_common)

opfit_library(formats/tflite USES opfit_formats_common PkgConfig::FLATBUFFERS PkgConfig::ZIP)

opfit_library(formats/openvino USES opfit_formats_common pugixml::pugixml)

opfit_library(formats FLAT USES opfit_formats_onnx opfit_formats_tflite opfit_formats_openvino)

opfit_library(passes HOT *_kernel*.cpp USES opfit_engine)

opfit_library(fit USES opfit_passes opfit_formats PkgConfig::YAML)
file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/targets/*.yaml)
opfit_embed(opfit_fit targets ${profiles})

opfit_library(data HOT *_kernel*.cpp
              USES opfit_graph JPEG::JPEG PkgConfig::EXIF PkgConfig::STB PkgConfig::TIFF PkgConfig::WEBP
                   PkgConfig::SNDFILE PkgConfig::SOXR PkgConfig::ZIP)

opfit_library(quantize HOT *_kernel*.cpp USES opfit_passes opfit_data)

opfit_library(verify HOT *_kernel*.cpp USES opfit_fit opfit_data)
opfit_embed(opfit_verify runner ${PROJECT_SOURCE_DIR}/python/opfit/runner.py)

opfit_library(api USES opfit_verify opfit_quantize)
target_include_directories(opfit_api PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api/include>)
set_source_files_properties(api/describe.cpp PROPERTIES COMPILE_DEFINITIONS OPFIT_VERSION="${PROJECT_VERSION}")

opfit_library(report USES opfit_api nlohmann_json::nlohmann_json)
file(GLOB page CONFIGURE_DEPENDS report/page/*)
opfit_embed(opfit_report page ${page})

opfit_library(cli USES opfit_report CLI11::CLI11)

add_executable(opfit cli/main.cpp)
target_link_libraries(opfit PRIVATE opfit_cli PkgConfig::JEMALLOC)  # with glibc's malloc, large graphs take twice as long
set_target_properties(opfit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
