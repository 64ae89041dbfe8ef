# WebAssembly for the web page, with conda-forge's emscripten.
#
# MEMORY64=2 compiles with 64-bit pointers, so that no size is cut short, and lowers them to 32 bits when linking, so
# that the module runs in every browser. There are no threads, since they need headers that static hosts do not send.
set(web_flags "-sMEMORY64=2 -fwasm-exceptions -msimd128")
set(CMAKE_C_FLAGS_INIT ${web_flags})
set(CMAKE_CXX_FLAGS_INIT ${web_flags})

get_filename_component(tools ${CMAKE_CURRENT_LIST_DIR}/../../build-release/tools/web ABSOLUTE)
file(GLOB EMSCRIPTEN_ROOT_PATH ${tools}/lib/emscripten-*)
set(CMAKE_CROSSCOMPILING_EMULATOR ${tools}/bin/node)
set(EMSCRIPTEN_SYSTEM_PROCESSOR wasm64)
include(${EMSCRIPTEN_ROOT_PATH}/cmake/Modules/Platform/Emscripten.cmake)

# That file gives the sizes of a 32-bit system, unless it finds the flag in CMAKE_C_FLAGS, which is not yet set.
set(CMAKE_LIBRARY_ARCHITECTURE wasm64-emscripten)
foreach(type IN ITEMS SIZEOF_VOID_P C_SIZEOF_DATA_PTR CXX_SIZEOF_DATA_PTR SIZEOF_LONG SIZEOF_UNSIGNED_LONG)
  set(CMAKE_${type} 8)
endforeach()
