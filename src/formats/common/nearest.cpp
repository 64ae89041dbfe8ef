#include "formats/common/nearest.h"

#include <algorithm>
#include <cmath>

namespace opfit {
namespace {

constexpr int64_t kLongestCompared = 1 << 16;

// The input index that the runtime reads for each output index along `axis`, or nothing if the core op reads the same
// ones. Both sizes must be static.
std::optional<Ints> other_cells(const Resize& op, int axis, Dim old_size, Dim new_size, NearestCell nearest) {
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

// larger / smaller, if that is a constant whole number.
std::optional<int64_t> whole_factor(Dim larger, Dim smaller) {
  const Dim factor = smaller == 0 ? Dim(0) : floor_div(larger, smaller);
  return factor.is_known() && factor != 0 && factor * smaller == larger ? std::optional(factor.value()) : std::nullopt;
}

bool agrees_along(const Resize& op, int axis, Dim old_size, NearestCell nearest, Stepping stepping) {
  const Dim new_size = op.sizes.at(axis);
  if (op.sampling != Sampling::nearest) return true;
  if (is_known({old_size, new_size})) return !other_cells(op, axis, old_size, new_size, nearest);
  if (old_size == new_size || old_size == 1) return true;
  if (op.coordinates == Coordinates::align_corners) return false;
  const bool has_ties = op.rounding != Rounding::floor && op.rounding != Rounding::ceil;
  if (stepping == Stepping::divide && !has_ties) return true;

  // With a fixed scale, the position that an output cell reads does not depend on the sizes. So it is enough to compare
  // on one long axis.
  constexpr int64_t kSample = 1021;
  const auto agrees_at = [&](int64_t from, int64_t to) {
    return to <= kLongestCompared && !other_cells(op, axis, from, to, nearest);
  };
  if (!op.scales.empty()) return agrees_at(kSample, scaled_length(kSample, op.scales[axis]));
  if (const auto up = whole_factor(new_size, old_size)) return agrees_at(kSample, kSample * *up);
  if (const auto down = whole_factor(old_size, new_size)) return agrees_at(kSample * *down, kSample);
  return false;
}

Value counting(Builder& b, Dim count) { return b.cast(b.iota(count, DType::int32), DType::float32); }

// Splits a float32 into a high and a low part of 12 bits each, so that products of such parts are exact.
std::pair<Value, Value> halves_of(Builder& b, Value x) {
  const Value large = b.times(x, 4096);
  const Value high = b.minus(b.plus(large, x), large);
  return {high, b.minus(x, high)};
}

// top / bottom, correct to the last bit even in OpenVINO, which multiplies by the reciprocal. The remainder of a first
// estimate is computed exactly, and is used to correct it.
Value exact_quotient(Builder& b, Value top, Value bottom) {
  const Value estimate = b.divide(top, bottom);
  const auto [estimate_high, estimate_low] = halves_of(b, estimate);
  const auto [bottom_high, bottom_low] = halves_of(b, bottom);
  Value rest = top;
  for (const Value part : {estimate_high, estimate_low}) {
    rest = b.minus(b.minus(rest, b.times(part, bottom_high)), b.times(part, bottom_low));
  }
  return b.plus(estimate, b.divide(rest, bottom));
}

// The input indices that the runtime reads, computed at run time from the sizes by the runtime's own formula.
Value computed_cells(Builder& b, const Resize& op, int axis, Dim old_size, Stepping stepping) {
  const Dim new_size = op.sizes[axis];
  const auto ratio = [&](Dim top, Dim bottom) {
    return exact_quotient(b, b.dim(top, DType::float32), b.dim(bottom, DType::float32));
  };
  Value positions = counting(b, new_size);
  if (op.coordinates == Coordinates::align_corners) {
    positions = b.times(positions, ratio(old_size - 1, max(new_size - 1, 1)));
  } else if (stepping == Stepping::multiply) {
    const double centre = op.coordinates == Coordinates::tf_half_pixel_for_nn ? 0.5 : 0;
    positions = b.times(b.plus(positions, centre), ratio(old_size, new_size));
  } else {
    positions = source_positions(b, op, axis, old_size);
  }
  return clamped_indices(b, rounded_positions(b, positions, op.rounding, 0), old_size);
}

}  // namespace

int64_t scaled_length(int64_t size, float scale) {
  const float length = static_cast<float>(size) * scale;
  require(std::abs(length) < 0x1p63F, "an axis of {} cells is too long to resize by {}", size, scale);
  return static_cast<int64_t>(length);
}

bool reads_same_cells(const Resize& op, const Shape& input, NearestCell nearest, Stepping stepping) {
  const Shape sizes = spatial_part(input, op.channels_last);
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (!agrees_along(op, axis, sizes[axis], nearest, stepping)) return false;
  }
  return true;
}

Value resize_as(Builder& b, Resize op, Value x, NearestCell nearest, Stepping stepping) {
  const Shape sizes = spatial_part(x.shape(), op.channels_last);
  require(sizes.size() == op.sizes.size(), "{} cannot be resized to {}", x.type(), op.sizes);
  const Value given = x;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (agrees_along(op, axis, sizes[axis], nearest, stepping)) continue;
    const Value cells = is_known({sizes[axis], op.sizes[axis]})
                            ? b.ints(other_cells(op, axis, sizes[axis], op.sizes[axis], nearest).value(), DType::int32)
                            : computed_cells(b, op, axis, sizes[axis], stepping);
    x = b.gather(x, cells, first_spatial_axis(op.channels_last) + axis);
    if (!op.scales.empty()) op.scales[axis] = 1;
  }
  return x != given && spatial_part(x.shape(), op.channels_last) == op.sizes ? x : b.add(op, x);
}

Value source_positions(Builder& b, const Resize& op, int spatial_axis, Dim old_size) {
  const Dim new_size = op.sizes[spatial_axis];
  const Value cells = counting(b, new_size);
  const Value old_count = b.dim(old_size, DType::float32);
  const Value new_count = b.dim(new_size, DType::float32);
  const auto divide = [&](Value top, Value bottom) {
    return op.sampling == Sampling::nearest ? exact_quotient(b, top, bottom) : b.divide(top, bottom);
  };
  const Value scale = op.scales.empty() ? divide(new_count, old_count) : b.scalar(op.scales[spatial_axis]);
  const Value centres = divide(b.plus(cells, 0.5), scale);
  switch (op.coordinates) {
    case Coordinates::asymmetric:
      return divide(cells, scale);
    case Coordinates::tf_half_pixel_for_nn:
      return centres;
    case Coordinates::align_corners:
      return divide(b.times(cells, b.minus(old_count, 1)), b.maximum(b.minus(new_count, 1), 1));
    case Coordinates::pytorch_half_pixel:
      return b.times(b.minus(centres, 0.5), b.dim(min(new_size - 1, 1), DType::float32));
    case Coordinates::half_pixel_symmetric:
      return b.plus(b.minus(centres, 0.5), b.times(b.minus(old_count, divide(new_count, scale)), 0.5));
    default:
      return b.minus(centres, 0.5);
  }
}

// Rounds by comparing the fractional part, which is exact. floor(position + 0.5) would round in the addition.
Value rounded_positions(Builder& b, Value positions, Rounding rounding, double tie_margin) {
  if (rounding == Rounding::ceil) return b.unary(UnaryFn::ceil, positions);
  const Value below = b.unary(UnaryFn::floor, positions);
  if (rounding == Rounding::floor) return below;
  const Value fraction = b.minus(positions, below);
  const Value goes_up = rounding == Rounding::round_prefer_ceil ? b.less_equal(0.5 - tie_margin, fraction)
                                                                : b.less(0.5 + tie_margin, fraction);
  return b.plus(below, b.cast(goes_up, DType::float32));
}

Value clamped_indices(Builder& b, Value cells, Dim size) {
  return b.cast(b.minimum(b.relu(cells), b.dim(size - 1, DType::float32)), DType::int32);
}

}  // namespace opfit
