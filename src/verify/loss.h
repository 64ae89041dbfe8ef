#pragma once

#include "verify/difference.h"

namespace opfit {

// Judges a change of precision by what each output is for: the same top classes, the same detections, and enough
// levels in every part. Decibels cannot tell that. `expected` and `got` hold the outputs of each call.
//
// For each output it gives the measure that is nearest to its limit, or furthest past it. Its `detail` tells them all.
// With a `tolerance`, only the median call's relative error counts, against that limit.
std::vector<Difference> losses(const std::vector<OutputSpec>& outputs, const std::vector<Tensors>& expected,
                               const std::vector<Tensors>& got, std::optional<double> tolerance);

}  // namespace opfit
