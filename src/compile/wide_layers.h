#pragma once

#include "formats/common/lower.h"

namespace opfit {

// Whether the target would refuse this float layer with 16-bit activations and 8-bit weights.
bool is_refused_in_int16(const Node& layer, const Format& format, const LowerOptions& options);

}  // namespace opfit
