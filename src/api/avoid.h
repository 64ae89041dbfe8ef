#pragma once

#include "opfit/convert.h"
#include "target/profile.h"

namespace opfit {

// Makes the target object to the ops and layers that --avoid names.
void add_avoided(const ConvertOptions& options, Profile& target);

// Fills in `bad.avoid` if converting with these options, and without one of the fault's ops or layers, would work.
void suggest_avoiding(BadLayer& bad, const ConvertOptions& options);

}  // namespace opfit
