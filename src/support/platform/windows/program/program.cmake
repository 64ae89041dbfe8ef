# What opfit.exe needs beside the library.
enable_language(RC)
add_library(opfit_manifest OBJECT ${CMAKE_CURRENT_LIST_DIR}/opfit.rc)
set_target_properties(opfit_manifest PROPERTIES COMPILE_OPTIONS "")  # those are the C++ compiler's
target_sources(opfit PRIVATE ${CMAKE_CURRENT_LIST_DIR}/allocator.cpp ${CMAKE_CURRENT_LIST_DIR}/arguments.cpp
                             $<TARGET_OBJECTS:opfit_manifest>)
target_link_options(opfit PRIVATE LINKER:--stack,16777216)  # the limits on nesting assume Linux's 8 MB, not 1 MB
