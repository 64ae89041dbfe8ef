#include "formats/common/spelling.h"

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

Dim place_on_axis(Dim place, Dim size) {
  const Dim from_end = place - size;
  return !place.is_known() && from_end.is_known() && from_end.value() < 0 ? from_end : place;
}

Value per_scale(Builder& b, const Tensor& entries, const Quantization& quantization, int rank) {
  if (!quantization.is_per_axis()) return b.constant(entries.reshaped({}));
  return b.along_axis(b.constant(entries), quantization.axis, rank);
}

}  // namespace opfit
