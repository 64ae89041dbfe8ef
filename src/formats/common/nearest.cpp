#include "formats/common/nearest.h"

#include <cmath>

namespace opfit {
namespace {

constexpr int64_t kLongestCompared = 1 << 16;

// Nothing where the runtime reads what the op does.
std::optional<Ints> other_cells(const Resize& op, int axis, Dim old_size, NearestCell nearest) {
  const Dim new_size = op.sizes.at(axis);
  if (op.sampling != Sampling::nearest || !is_known({old_size, new_size})) return std::nullopt;
  if (old_size == new_size || new_size.value() > kLongestCompared) return std::nullopt;
  const auto old_length = static_cast<float>(old_size.value());
  const auto new_length = static_cast<float>(new_size.value());
  Ints cells;
  for (int64_t cell = 0; cell < new_size.value(); ++cell) {
    const float found = nearest(op, axis, static_cast<float>(cell), old_length, new_length);
    cells.push_back(static_cast<int64_t>(std::fmax(std::fmin(found, old_length - 1), 0.0F)));
  }
  return cells == op.taps(axis, old_size.value(), new_size.value()).indices ? std::nullopt : std::optional(cells);
}

}  // namespace

int64_t scaled_length(int64_t size, float scale) {
  const float length = static_cast<float>(size) * scale;
  require(std::abs(length) < 0x1p63F, "an axis of {} cells is too long to resize by {}", size, scale);
  return static_cast<int64_t>(length);
}

bool reads_same_cells(const Resize& op, const Shape& input, NearestCell nearest) {
  const Shape sizes = spatial_part(input, op.channels_last);
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (other_cells(op, axis, sizes[axis], nearest)) return false;
  }
  return true;
}

Value resize_as(Builder& b, Resize op, Value x, NearestCell nearest) {
  const Shape sizes = spatial_part(x.shape(), op.channels_last);
  require(sizes.size() == op.sizes.size(), "{} cannot be resized to {}", x.type(), op.sizes);
  const Value given = x;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    const std::optional<Ints> cells = other_cells(op, axis, sizes[axis], nearest);
    if (!cells) continue;
    x = b.gather(x, b.ints(*cells, Kind::int32), axis + (op.channels_last ? 1 : 2));
    if (!op.scales.empty()) op.scales[axis] = 1;
  }
  return x != given && spatial_part(x.shape(), op.channels_last) == op.sizes ? x : b.add(op, x);
}

}  // namespace opfit
