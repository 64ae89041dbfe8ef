#pragma once

#include <map>
#include <optional>

#include "runtime/registry.h"

namespace opfit {

// What one Python has installed. Nothing is imported to find that out.
struct Installed {
  std::string python_version;
  std::map<std::string, std::string> versions;  // by the runtime's name; a version is empty if it is not known
};

// Throws MissingRuntime if that Python does not work. `is_isolated` leaves out PYTHONPATH and the user's packages.
Installed installed_in(const std::string& python, bool is_isolated, const Strings& runtimes);

// In the compiler's own environment or, lacking that, in the usual Python.
Installed installed_for_compiler(const std::string& name);

// Says so if a compiler cannot run on this operating system, and what to do instead.
std::optional<std::string> wrong_system_text(const std::string& name);

std::string missing_compiler_text(const std::string& name);  // says how to get it

}  // namespace opfit
