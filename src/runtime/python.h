#pragma once

#include <string>
#include <vector>

namespace opfit {

struct CommandResult;

std::string find_python();
void prefer_python(const std::string& program);  // OPFIT_PYTHON still comes first

// The words that run a script's text. `is_isolated` leaves out PYTHONPATH and the user's own packages.
std::vector<std::string> python_command(const std::string& python, bool is_isolated, const std::string& script);

std::string failure_of(const CommandResult& done);  // the last lines that it printed, or else how it ended

}  // namespace opfit
