# opfit as a WebAssembly module: opfit.wasm, and opfit.js, which loads it.
add_executable(opfit_web module/main.cpp)
target_link_libraries(opfit_web PRIVATE opfit_cli)
set_target_properties(opfit_web PROPERTIES OUTPUT_NAME opfit)

get_target_property(sources opfit_data SOURCES)
list(FILTER sources EXCLUDE REGEX "/(image_tiff|sound)\\.cpp$")
set_target_properties(opfit_data PROPERTIES SOURCES "${sources};${CMAKE_CURRENT_SOURCE_DIR}/module/left_out.cpp")

# Code is compiled for size, except where the time goes. Both kinds share the precompiled headers, which clang allows
# only if it does not compare their flags.
set(hot support graph ops engine passes data quantize)
get_directory_property(targets DIRECTORY ${PROJECT_SOURCE_DIR}/src BUILDSYSTEM_TARGETS)
foreach(target IN LISTS targets ITEMS opfit_web)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  string(REPLACE opfit_ "" folder ${target})
  if(NOT folder IN_LIST hot)
    target_compile_options(${target} PRIVATE -Os "SHELL:-Xclang -fno-validate-pch")
  endif()
endforeach()

target_link_options(opfit_web PRIVATE
  -O1  # more would run Binaryen's optimiser, which takes many minutes
  -sENVIRONMENT=worker -sMODULARIZE -sEXPORT_NAME=createOpfit -sINVOKE_RUN=0 -sDYNAMIC_EXECUTION=0 -sASSERTIONS=0
  -sINCOMING_MODULE_JS_API=instantiateWasm -sEXPORTED_RUNTIME_METHODS=callMain,FS
  -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB
  -sSTACK_SIZE=8MB -Wl,--stack-first  # so that an overflow traps, and overwrites nothing
  -sBINARYEN_EXTRA_PASSES=--no-validation -Wno-version-check)

# MEMORY64=2 leaves two things undone: some SIMD instructions keep 64-bit addresses, and the script misreads addresses
# above 2 GB, for which emscripten has a pass of its own. The module is valid only after this.
set(node ${CMAKE_CROSSCOMPILING_EMULATOR})
add_custom_command(TARGET opfit_web POST_BUILD VERBATIM
  COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/narrow_addresses.py opfit.wasm
  COMMAND ${node} -e "new WebAssembly.Module(fs.readFileSync('opfit.wasm'))"
  COMMAND ${node} ${EMSCRIPTEN_ROOT_PATH}/tools/acorn-optimizer.mjs opfit.js unsignPointers -o opfit.js)
