#include <algorithm>
#include <limits>

#include "formats/common/lowering_helpers.h"
#include "formats/openvino/gaps.h"
#include "formats/openvino/lower/patterns.h"

namespace opfit::openvino {
namespace {

// The CPU device holds indices in 32 bits.
constexpr int64_t kFar = std::numeric_limits<int32_t>::max();

// A constant shape operand for Reshape, using 0 (copy the input's size) and -1 (infer the size). Nothing if there is
// none.
std::optional<Ints> constant_pattern(const Shape& from, const Shape& to) {
  Ints pattern;
  bool may_be_empty = false;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const Dim size = to[axis];
    if (size == 0) return std::nullopt;
    const bool is_kept = axis < from.size() && from[axis] == size;
    may_be_empty |= is_kept && size.is_symbol() && size.low() <= 0;
    pattern.push_back(size.is_known() ? size.value() : is_kept ? 0 : -1);
  }
  const auto open = std::count(pattern.begin(), pattern.end(), -1);
  return open > (may_be_empty ? 0 : 1) ? std::nullopt : std::optional(pattern);
}

// Lowers a dynamic Reshape that only adds or drops axes of size 1 to Unsqueeze or Squeeze, through which OpenVINO
// infers shapes better.
Outcome lower_unit_axes(Lowering& b, const Reshape& op, const Node& n) {
  const Value x = n.input(0);
  if (is_known(op.shape)) return Outcome::no_match();
  if (const auto axes = extra_unit_axes(op.shape, x.shape()))
    return emit(b, {"Unsqueeze"}, {x, b.ints(*axes)}, n.output().type());
  if (const auto axes = extra_unit_axes(x.shape(), op.shape))
    return emit(b, {"Squeeze"}, {x, b.ints(*axes)}, n.output().type());
  return Outcome::no_match();
}

// OpenVINO mistakes such a Reshape for the start of a channel shuffle, and then fails to load the model because the
// number of groups is dynamic. It matches only inputs of rank 4.
bool resembles_channel_shuffle(const Shape& from, const Shape& to) {
  return from.size() == 4 && is_known({from[1], from[2], from[3]}) && (to.size() == 4 || to.size() == 5) &&
         !to[1].is_known();
}

Outcome lower_reshape(Lowering& b, const Reshape& op, const Node& n) {
  Value x = n.input(0);
  if (b.options().has_gap(gap::kChannelShuffle) && resembles_channel_shuffle(x.shape(), op.shape) &&
      !x.quantization().is_per_axis()) {
    x = emit(b, {"Unsqueeze"}, {x, b.ints({4})}, x.type().with_shape({x.dim(0), x.dim(1), x.dim(2), x.dim(3), 1}));
  }
  const std::optional<Ints> pattern = constant_pattern(x.shape(), op.shape);
  return emit(b, {"Reshape"}, {x, pattern ? b.ints(*pattern) : b.dims(op.shape)}, n.output().type(),
              {{"special_zero", pattern.has_value()}});
}

Outcome lower_transpose(Lowering& b, const Transpose& op, const Node& n) {
  return emit(b, {"Transpose"}, {n.input(0), b.ints(op.perm.axes())}, n.output().type());
}

// As NumPy's begin:end:step, counted from whichever end of the axis makes a bound constant.
struct Bounds {
  Dim begin, end;
  int64_t step = 1;
};

Bounds bounds_of(const Range& range, Dim size) {
  if (range.count == 0) return {0, 0};
  const int64_t step = range.count == 1 ? 1 : range.step;
  const Dim begin = place_on_axis(range.start, size);
  const Dim end = range.start + range.count * step;
  if (step > 0) {
    const bool is_open = !size.is_known() && (end == size || ceil_div(size - range.start, step) == range.count);
    return {begin, is_open ? kFar : place_on_axis(end, size), step};
  }
  if (end.high() < 0 || ceil_div(range.start + 1, -step) == range.count) return {begin, -kFar, step};
  return {begin, end.low() >= 0 ? place_on_axis(end, size) : end - size, step};
}

Outcome lower_slice(Lowering& b, const Slice& op, const Node& n) {
  const Value x = n.input(0);
  Shape begins;
  Shape ends;
  Ints steps;
  Ints axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (op.ranges[axis].covers(x.dim(axis))) continue;
    const Bounds bounds = bounds_of(op.ranges[axis], x.dim(axis));
    begins.push_back(bounds.begin);
    ends.push_back(bounds.end);
    steps.push_back(bounds.step);
    axes.push_back(axis);
  }
  if (axes.empty()) return x;
  return emit(b, {"Slice", 8}, {x, b.dims(begins), b.dims(ends), b.ints(steps), b.ints(axes)}, n.output().type());
}

Outcome lower_strided_slice(Lowering& b, const Slice& op, const Node& n) {
  return emit_strided_slice(b, op, n.input(0));
}

Outcome lower_concat(Lowering& b, const Concat& op, const Node& n) {
  return emit(b, {"Concat"}, n.inputs, n.output().type(), {{"axis", op.axis}});
}

Outcome lower_pad(Lowering& b, const Pad& op, const Node& n) {
  const Value x = n.input(0);
  if (op.mode == PadMode::wrap) return refuse("OpenVINO IR cannot pad by wrapping around");
  Values inputs{x, b.dims(op.before), b.dims(op.after)};
  if (op.mode == PadMode::constant) {
    if (x.quantization().is_per_axis()) return refuse("the input has a zero point for each channel");
    inputs.push_back(b.constant(Tensor::scalar(DType::float64, op.value).converted(x.encoding())));
  }
  const bool mirrors = op.mode == PadMode::reflect || op.mode == PadMode::symmetric;
  for (int axis = 0; mirrors && axis < x.rank(); ++axis) {
    const Dim most = max(x.dim(axis) - (op.mode == PadMode::reflect ? 1 : 0), 0);
    if (is_less(most, max(op.before[axis], op.after[axis])).value_or(false)) {
      return refuse("OpenVINO IR cannot mirror more than the {} cells that there are", most);
    }
  }
  return emit(b, {"Pad"}, inputs, n.output().type(), {{"pad_mode", to_string(op.mode)}});
}

Outcome lower_broadcast(Lowering& b, const Broadcast& op, const Node& n) {
  const Value x = n.input(0);
  const Shape sizes = broadcast_pattern(x.shape(), op.shape);
  return emit(b, {"Broadcast", 3}, {x, b.dims(sizes)}, n.output().type(),
              {{"mode", sizes == op.shape ? "numpy" : "bidirectional"}});
}

Outcome lower_tile(Lowering& b, const Tile& op, const Node& n) {
  const Value x = n.input(0);
  // With one channel, the CPU device may pick a channels-last layout, and then tiles the wrong axes. Rank 6 has no such
  // layout.
  if ((x.rank() == 4 || x.rank() == 5) && x.dim(1) == 1) {
    Shape repeats = op.repeats;
    repeats.insert(repeats.begin(), 6 - x.rank(), 1);
    return b.squeeze(b.add(Tile{repeats}, b.with_rank(x, 6)), axis_range(0, 6 - x.rank()));
  }
  return emit(b, {"Tile"}, {x, b.dims(op.repeats)}, n.output().type());
}

template <class Blocks>
Outcome lower_blocks(Lowering& b, const Blocks& op, const Node& n) {
  if (op.channels_last) return refuse("OpenVINO IR needs channels first");
  return emit(b, {n.op_name()}, n.inputs, n.output().type(),
              {{"block_size", op.block}, {"mode", op.order == BlockOrder::dcr ? "blocks_first" : "depth_first"}});
}

Outcome lower_shape_of(Lowering& b, const ShapeOf& op, const Node& n) {
  return emit(b, {"ShapeOf", 3}, n.inputs, n.output().type(), {{"output_type", element_type_of(op.dtype)}});
}

Outcome lower_iota(Lowering& b, const Iota& op, const Node& n) {
  return emit(b, {"Range", 4}, {b.dim(0), b.dim(op.count), b.dim(1)}, n.output().type(),
              {{"output_type", element_type_of(op.dtype)}});
}

}  // namespace

Value emit_strided_slice(Lowering& b, const Slice& op, Value x) {
  Shape begins;
  Shape ends;
  Ints steps;
  Ints open_begins;
  Ints open_ends;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_whole = op.ranges[axis].covers(x.dim(axis));
    const Bounds bounds = is_whole ? Bounds{0, kFar} : bounds_of(op.ranges[axis], x.dim(axis));
    const bool is_open = bounds.end == kFar || bounds.end == -kFar;
    begins.push_back(bounds.begin);
    ends.push_back(is_open ? 0 : bounds.end);
    steps.push_back(bounds.step);
    open_begins.push_back(is_whole ? 1 : 0);
    open_ends.push_back(is_open ? 1 : 0);
  }
  const Ints none(x.rank(), 0);
  return emit(b, {"StridedSlice"}, {x, b.dims(begins), b.dims(ends), b.ints(steps)}, Op(op).infer({x.type()})[0],
              {{"begin_mask", open_begins},
               {"end_mask", open_ends},
               {"new_axis_mask", none},
               {"shrink_axis_mask", none},
               {"ellipsis_mask", none}});
}

LoweringPatterns movement_patterns() {
  return {lowering_pattern<Reshape, lower_unit_axes>(),
          lowering_pattern<Reshape, lower_reshape>(),
          lowering_pattern<Transpose, lower_transpose>(),
          lowering_pattern<Slice, lower_slice>(),
          lowering_pattern<Slice, lower_strided_slice>(),
          lowering_pattern<Concat, lower_concat>(),
          lowering_pattern<Pad, lower_pad>(),
          lowering_pattern<Broadcast, lower_broadcast>(),
          lowering_pattern<Tile, lower_tile>(),
          lowering_pattern<DepthToSpace, lower_blocks<DepthToSpace>>(),
          lowering_pattern<SpaceToDepth, lower_blocks<SpaceToDepth>>(),
          lowering_pattern<ShapeOf, lower_shape_of>(),
          lowering_pattern<Iota, lower_iota>()};
}

}  // namespace opfit::openvino
