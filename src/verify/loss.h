#pragma once

#include "verify/difference.h"

namespace opfit {

// Judges a change of precision by what each output is for: the same top classes, the same detections, and enough
// levels in every part. Decibels cannot tell that. `expected` and `got` hold the outputs of each call.
//
// Returns, for each output, the measure that is worst relative to its limit; its `detail` lists all the measures.
// With a `tolerance`, only the median call's relative error counts, against that limit.
std::vector<Difference> losses(const std::vector<OutputSpec>& outputs, const std::vector<Tensors>& expected,
                               const std::vector<Tensors>& got, std::optional<double> tolerance);

}  // namespace opfit
