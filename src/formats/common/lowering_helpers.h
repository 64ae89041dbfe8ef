#pragma once

#include "ops/builder.h"

// What the spellings of several formats share.
namespace opfit {

// The axes of size 1 that `longer` has beyond `shorter`, if there is no other difference.
std::optional<Ints> extra_unit_axes(const Shape& longer, const Shape& shorter);

Shape without_axes(const Shape& shape, const Ints& axes);

// The sizes to broadcast `from` against, with 1 for each dynamic size that it already has.
Shape broadcast_pattern(const Shape& from, Shape to);

// Counted from the end, where that makes a place a constant.
Dim place_on_axis(Dim place, Dim size);

// One entry for each scale, shaped to broadcast against a tensor of this rank.
Value per_scale(Builder& b, const Tensor& entries, const Quantization& quantization, int rank);
Value scales_of(Builder& b, const Quantization& quantization, int rank);
Value zero_points_of(Builder& b, const Quantization& quantization, int rank, DType dtype = DType::float32);
bool has_zero_points(const Quantization& quantization);  // other than 0

}  // namespace opfit
