# Installs the program, and the library as the package opfit with the target opfit::opfit.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/opfit)

get_directory_property(libraries DIRECTORY src BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM libraries opfit opfit_cli opfit_manifest opfit_report)
set_target_properties(opfit_api PROPERTIES EXPORT_NAME opfit)
target_compile_features(opfit_api INTERFACE cxx_std_20)
target_include_directories(opfit_api INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

install(TARGETS opfit)
install(TARGETS ${libraries} EXPORT opfit-targets DESTINATION ${CMAKE_INSTALL_LIBDIR}/opfit)
install(DIRECTORY src/api/include/opfit TYPE INCLUDE)
install(EXPORT opfit-targets NAMESPACE opfit:: DESTINATION ${package_folder})
write_basic_package_version_file(opfit-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/opfit-config.cmake cmake/linked.cmake cmake/need.cmake
        ${PROJECT_BINARY_DIR}/opfit-config-version.cmake DESTINATION ${package_folder})
