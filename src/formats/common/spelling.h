#pragma once

#include "ops/builder.h"

// What the spellings of several formats share.
namespace opfit {

// The axes of size 1 that `longer` has beyond `shorter`, if there is no other difference.
std::optional<Ints> extra_unit_axes(const Shape& longer, const Shape& shorter);

// Counted from the end, where that makes a place a constant.
Dim place_on_axis(Dim place, Dim size);

// One entry for each scale, shaped to broadcast against a tensor of this rank.
Value per_scale(Builder& b, const Tensor& entries, const Quantization& quantization, int rank);

}  // namespace opfit
