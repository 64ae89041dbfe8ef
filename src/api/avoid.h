#pragma once

#include "opfit/convert.h"

namespace opfit {

// Fills in `bad.avoid` if converting with these flags, and without one of the fault's ops or layers, would work.
void suggest_avoiding(BadLayer& bad, const ConvertOptions& flags);

}  // namespace opfit
