#include "ops/movement.h"

#include <algorithm>
#include <array>
#include <limits>

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

using namespace rules;

const OpInfo Reshape::info = define<Reshape>({.name = "Reshape", .category = OpCategory::movement});
const OpInfo Transpose::info = define<Transpose>({.name = "Transpose", .category = OpCategory::movement});
const OpInfo Slice::info = define<Slice>({.name = "Slice", .category = OpCategory::movement});
const OpInfo Concat::info =
    define<Concat>({.name = "Concat", .category = OpCategory::movement, .max_inputs = kAllInputs});
const OpInfo Pad::info = define<Pad>({.name = "Pad", .category = OpCategory::movement});
const OpInfo Broadcast::info = define<Broadcast>({.name = "Broadcast", .category = OpCategory::movement});
const OpInfo Tile::info = define<Tile>({.name = "Tile", .category = OpCategory::movement});
const OpInfo DepthToSpace::info = define<DepthToSpace>({.name = "DepthToSpace", .category = OpCategory::movement});
const OpInfo SpaceToDepth::info = define<SpaceToDepth>({.name = "SpaceToDepth", .category = OpCategory::movement});

namespace {

// Frameworks write the largest int32 or int64 for "to the end".
constexpr int64_t kOpenBound = std::numeric_limits<int32_t>::max();
// Steps are clamped to this. A longer one would also take just one element, and could overflow.
constexpr int64_t kLongestStep = int64_t{1} << 40;

// Counts a negative bound from the end, and clamps it to [first, size + first].
Dim clamped_bound(Dim bound, Dim size, int64_t first) {
  const Dim last = size + first;
  if (bound.is_known() && !size.is_known()) {
    if (bound.value() >= kOpenBound) return last;
    if (bound.value() <= -kOpenBound) return first;
  }
  if (bound.low() >= 0) return min(bound, last);
  if (bound.high() < 0) return max(bound + size, first);
  const Dim is_negative = min(max(-bound, 0), 1);
  return min(max(bound + is_negative * size, first), last);
}

void require_inside(const Range& range, Dim size) {
  require(range.step != 0, "a slice has a step of 0");
  require_not_negative({range.count}, "the length of a slice");
  if (!is_surely_less(0, range.count)) return;
  for (const Dim end : {range.start, range.start + (range.count - 1) * range.step}) {
    const bool is_outside = is_surely_less(end, 0) || is_surely_less(size - 1, end);
    require(!is_outside, "the slice {} leaves an axis of size {}", range, size);
  }
}

Quantization sliced(const Quantization& quantization, const Range& range, Dim size) {
  if (range.covers(size)) return quantization;
  require(range.start.is_known() && range.count.is_known() && range.count != 0,
          "a slice of an axis with its own scales must be fixed and not empty");
  std::vector<float> scales;
  Ints zero_points;
  for (int64_t i = 0; i < range.count.value(); ++i) {
    const int64_t index = range.start.value() + i * range.step;
    require(index < std::ssize(quantization.scales), "the slice {} leaves the list of scales", range);
    scales.push_back(quantization.scales[index]);
    zero_points.push_back(quantization.zero_points[index]);
  }
  return Quantization::per_axis(std::move(scales), std::move(zero_points), quantization.axis);
}

// The quantization of a Concat along the quantized axis: the parts' scales and zero points, one after another.
Quantization concatenated(const Types& parts, int axis) {
  std::vector<float> scales;
  Ints zero_points;
  for (const Type& part : parts) {
    const Quantization& own = part.quantization;
    require(own.axis == axis || (own.scales.size() == 1 && part.shape[axis] == 1),
            "{} has no scale for each element of axis {}, as another input has", part, axis);
    scales.insert(scales.end(), own.scales.begin(), own.scales.end());
    zero_points.insert(zero_points.end(), own.zero_points.begin(), own.zero_points.end());
  }
  return Quantization::per_axis(std::move(scales), std::move(zero_points), axis);
}

// `x` with a new shape. Refuses a per-axis quantization if the size of its axis changes.
Type resized(const Type& x, Shape shape) {
  const int axis = x.quantization.axis;
  if (axis >= 0 && shape[axis] != x.shape[axis]) require_per_tensor(x);
  return {x.dtype, std::move(shape), x.quantization};
}

void require_blocks(const Type& x, int64_t block) {
  require_rank(x, 4, "the input");
  require_per_tensor(x);
  require(block > 0, "the block size is {}, but must be positive", block);
}

Dim divided_exactly(Dim size, Dim divisor) {
  require(may_equal(floor_mod(size, divisor), 0), "the size {} is not a multiple of {}", size, divisor);
  return floor_div(size, divisor);
}

}  // namespace

Range Range::resolve(std::optional<Dim> begin, std::optional<Dim> end, int64_t step, Dim size) {
  require(step != 0, "a slice has a step of 0");
  step = std::clamp(step, -kLongestStep, kLongestStep);
  const bool forwards = step > 0;
  const int64_t first = forwards ? 0 : -1;
  const Dim start = begin ? clamped_bound(*begin, size, first) : forwards ? Dim(0) : size - 1;
  const Dim stop = end ? clamped_bound(*end, size, first) : forwards ? size : Dim(-1);
  Dim distance = forwards ? stop - start : start - stop;
  if (start != (forwards ? Dim(0) : size - 1) && stop != (forwards ? size : Dim(-1))) distance = max(distance, 0);
  const Dim count = ceil_div(distance, forwards ? step : -step);
  if (count == 0) return {0, 0};
  return {start, count, count == 1 ? 1 : step};
}

std::string to_string(const Range& range) {
  const std::string text = fmt::format("{} from {}", range.count, range.start);
  return range.step == 1 ? text : fmt::format("{} by {}", text, range.step);
}

std::string to_string(PadMode mode) {
  return std::array{"constant", "reflect", "symmetric", "edge", "wrap"}.at(static_cast<size_t>(mode));
}

std::string to_string(BlockOrder order) { return order == BlockOrder::dcr ? "DCR" : "CRD"; }

Type Reshape::infer(const Types& in) const {
  const Type& x = in[0];
  require_not_negative(shape, "the new shape");
  require(may_equal(x.count(), product(shape)), "{} cannot take the shape {}", x, shape);
  return {x.dtype, shape, reshaped(x.quantization, x.shape, shape)};
}

Type Transpose::infer(const Types& in) const {
  const Type& x = in[0];
  require_one_per_axis(perm.axes().size(), x, "axes to reorder");
  return {x.dtype, perm.apply(x.shape), opfit::permuted(x.quantization, perm)};
}

Transpose Transpose::permuted(const Perm& p) const { return {p.inverse().then(perm).then(p)}; }

Slice Slice::whole(const Shape& shape) {
  Slice all;
  for (const Dim size : shape) all.ranges.push_back(Range::whole(size));
  return all;
}

Type Slice::infer(const Types& in) const {
  Type y = in[0];
  require_one_per_axis(ranges.size(), y, "ranges");
  for (int axis = 0; axis < y.rank(); ++axis) {
    require_inside(ranges[axis], y.shape[axis]);
    if (axis == y.quantization.axis) y.quantization = sliced(y.quantization, ranges[axis], y.shape[axis]);
    y.shape[axis] = ranges[axis].count;
  }
  return y;
}

Type Concat::infer(const Types& in) const {
  Type y = in[0];
  require_axis(axis, y);
  const bool joins_scales =
      std::any_of(in.begin(), in.end(), [&](const Type& part) { return part.quantization.axis == axis; });
  for (size_t i = 1; i < in.size(); ++i) {
    const Type& part = in[i];
    require_same_dtype(y, part);
    require_shape(part, part.rank() == y.rank() ? with_size(y.shape, axis, part.shape[axis]) : y.shape, "an input");
    require(joins_scales || part.quantization == y.quantization, "the inputs are stored as {} and {}, but must agree",
            y.encoding(), part.encoding());
    for (int a = 0; a < y.rank(); ++a) {
      y.shape[a] = a == axis ? y.shape[a] + part.shape[a] : unify(y.shape[a], part.shape[a]);
    }
  }
  if (joins_scales) y.quantization = concatenated(in, axis);
  return y;
}

Type Pad::infer(const Types& in) const {
  const Type& x = in[0];
  require_one_per_axis(before.size(), x, "leading pads");
  require_one_per_axis(after.size(), x, "trailing pads");
  require_not_negative(joined(before, after), "the padding");
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = shape[axis] + before[axis] + after[axis];
    require(mode == PadMode::constant || x.shape[axis] != 0 || may_equal(shape[axis], 0),
            "an empty axis cannot be padded in {} mode", mode);
  }
  if (mode == PadMode::constant) {  // the pad value must be stored as the same integer in every channel
    const Ints& points = x.quantization.zero_points;
    const bool one_point = std::adjacent_find(points.begin(), points.end(), std::not_equal_to<>()) == points.end();
    if (value != 0 || !one_point) require_per_tensor(x);
  }
  return resized(x, std::move(shape));
}

Type Broadcast::infer(const Types& in) const {
  const Type& x = in[0];
  require_one_per_axis(shape.size(), x, "sizes");
  require_not_negative(shape, "the new shape");
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(may_equal(x.shape[axis], 1) || may_equal(x.shape[axis], shape[axis]), "{} cannot be broadcast to {}", x,
            shape);
  }
  return resized(x, shape);
}

Type Tile::infer(const Types& in) const {
  require_one_per_axis(repeats.size(), in[0], "repeat counts");
  require_not_negative(repeats, "the repeat count");
  Shape shape = in[0].shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * repeats[axis];
  return resized(in[0], std::move(shape));
}

Type DepthToSpace::infer(const Types& in) const {
  const Type& x = in[0];
  require_blocks(x, block);
  const Shape sizes = spatial_part(x.shape, channels_last);
  const Dim channels = divided_exactly(channel_count(x.shape, channels_last), Dim(block) * block);
  return resized(x, spatial_shape(x.shape[0], channels, {sizes[0] * block, sizes[1] * block}, channels_last));
}

Type SpaceToDepth::infer(const Types& in) const {
  const Type& x = in[0];
  require_blocks(x, block);
  Shape sizes = spatial_part(x.shape, channels_last);
  for (Dim& size : sizes) size = divided_exactly(size, block);
  return resized(
      x, spatial_shape(x.shape[0], channel_count(x.shape, channels_last) * block * block, sizes, channels_last));
}

}  // namespace opfit
