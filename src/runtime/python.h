#pragma once

#include <string>

namespace opfit {

std::string find_python();
void prefer_python(const std::string& program);  // OPFIT_PYTHON still comes first

}  // namespace opfit
