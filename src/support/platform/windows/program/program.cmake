# What opfit.exe needs beside the library.
enable_language(RC)
target_sources(opfit PRIVATE ${CMAKE_CURRENT_LIST_DIR}/allocator.cpp ${CMAKE_CURRENT_LIST_DIR}/opfit.rc)
target_link_options(opfit PRIVATE LINKER:--stack,16777216)  # the limits on nesting assume Linux's 8 MB, not 1 MB
