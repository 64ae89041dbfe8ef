# Finds the system's libraries. Each has the name of its Debian package, so that one message can list all that are missing.
include_guard()

# need_package(DEBIAN_PACKAGE NAME [ARGUMENT...])
macro(need_package debian name)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND opfit_missing ${debian})
  endif()
endmacro()

# need_module(DEBIAN_PACKAGE NAME MODULE...) makes the target PkgConfig::NAME.
macro(need_module debian name)
  if(PkgConfig_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${ARGN})
  endif()
  if(NOT ${name}_FOUND)
    list(APPEND opfit_missing ${debian})
  endif()
endmacro()

function(stop_if_any_is_missing)
  if(opfit_missing)
    list(JOIN opfit_missing " " packages)
    message(FATAL_ERROR "Some libraries that opfit needs are missing. On Debian or Ubuntu, install them with\n"
                        "  sudo apt-get install ${packages}\n"
                        "Other systems have them under similar names. A wheel needs none: see docs/install.md.")
  endif()
endfunction()
