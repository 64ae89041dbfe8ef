#pragma once

#include "opfit/compare.h"
#include "opfit/compilation.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const Compilation& compilation);  // rows of convert's report, without the notes
Json to_json(const Compilation& compilation);

std::string simulation_rows(const Comparison& simulation);  // the same, for the run on the compiler's simulator

}  // namespace opfit
