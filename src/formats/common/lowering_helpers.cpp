#include "formats/common/lowering_helpers.h"

#include <algorithm>

namespace opfit {

std::optional<Ints> extra_unit_axes(const Shape& longer, const Shape& shorter) {
  Ints axes;
  size_t matched = 0;
  for (size_t axis = 0; axis < longer.size(); ++axis) {
    if (matched < shorter.size() && longer[axis] == shorter[matched]) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(static_cast<int64_t>(axis));
    } else {
      return std::nullopt;
    }
  }
  if (matched < shorter.size() || axes.empty()) return std::nullopt;
  return axes;
}

Shape without_axes(const Shape& shape, const Ints& axes) {
  Shape kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::count(axes.begin(), axes.end(), static_cast<int64_t>(axis)) == 0) kept.push_back(shape[axis]);
  }
  return kept;
}

Shape broadcast_pattern(const Shape& from, Shape to) {
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (!to[axis].is_known() && to[axis] == from[axis]) to[axis] = 1;
  }
  return to;
}

Dim place_on_axis(Dim place, Dim size) {
  const Dim from_end = place - size;
  return !place.is_known() && from_end.is_known() && from_end.value() < 0 ? from_end : place;
}

Value per_scale(Builder& b, const Tensor& entries, const Quantization& quantization, int rank) {
  if (!quantization.is_per_axis()) return b.constant(entries.reshaped({}));
  return b.along_axis(b.constant(entries), quantization.axis, rank);
}

Value scales_of(Builder& b, const Quantization& quantization, int rank) {
  return per_scale(b, Tensor::of_floats(quantization.scales), quantization, rank);
}

Value zero_points_of(Builder& b, const Quantization& quantization, int rank, DType dtype) {
  return per_scale(b, Tensor::of_ints(quantization.zero_points, dtype), quantization, rank);
}

bool has_zero_points(const Quantization& quantization) {
  return quantization.zero_points != Ints(quantization.zero_points.size(), 0);
}

}  // namespace opfit
