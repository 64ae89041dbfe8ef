#pragma once

#include "ops/builder.h"

// Helpers that the lowering patterns of several formats share.
namespace opfit {

// If `longer` is `shorter` with axes of size 1 inserted, the positions of those axes. Otherwise nothing.
std::optional<Ints> extra_unit_axes(const Shape& longer, const Shape& shorter);

Shape without_axes(const Shape& shape, const Ints& axes);

// The shape operand of an op that broadcasts `from` to `to`. A dynamic size that `from` already has is given as 1, so
// it need not be computed at run time.
Shape broadcast_pattern(const Shape& from, Shape to);

// An index into an axis of `size`. It is returned as negative, counted from the end, if that makes it a constant.
Dim place_on_axis(Dim place, Dim size);

// Makes a constant of `entries`, one for each scale of `quantization`, shaped to broadcast against a tensor of `rank`.
Value per_scale(Builder& b, const Tensor& entries, const Quantization& quantization, int rank);
Value scales_of(Builder& b, const Quantization& quantization, int rank);
Value zero_points_of(Builder& b, const Quantization& quantization, int rank, DType dtype = DType::float32);
bool has_zero_points(const Quantization& quantization);  // whether any is not 0

}  // namespace opfit
