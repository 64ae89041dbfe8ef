#include <algorithm>
#include <cstdlib>
#include <limits>

#include "formats/common/lowering_helpers.h"
#include "formats/onnx/gaps.h"
#include "formats/onnx/lower/emit.h"

namespace opfit::onnx {
namespace {

constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();
constexpr int64_t kToTheStart = std::numeric_limits<int64_t>::min();

Outcome lower_reshape_by_axes(Lowering& b, const Reshape& op, const Node& n) {
  const Value x = n.input(0);
  const Type& type = n.output().type();
  if (type.rank() == 2 && x.rank() > 2 && op.shape[0] == x.dim(0))
    return compute(b, "Flatten", {x}, type, {{"axis", 1}});
  if (const auto axes = extra_unit_axes(op.shape, x.shape())) {
    return compute_with_list(b, "Unsqueeze", x, type, {"axes", *axes}, 13);
  }
  if (const auto axes = extra_unit_axes(x.shape(), op.shape)) {
    return compute_with_list(b, "Squeeze", x, type, {"axes", *axes}, 13);
  }
  return Outcome::no_match();
}

bool may_be_empty(Dim size) { return size.low() <= 0; }

// Avoids shape arithmetic where it can: a 0 copies the input's size, and one -1 is inferred. The -1 fails if another
// size is 0 at run time.
Outcome lower_reshape(Lowering& b, const Reshape& op, const Node& n) {
  const Value x = n.input(0);
  const Type& type = n.output().type();
  if (type.is_static() && type.count() == 0) return b.constant(Tensor::uninitialized(type));
  Shape sizes = op.shape;
  for (int axis = 0; axis < std::min(x.rank(), type.rank()); ++axis) {
    if (!sizes[axis].is_known() && sizes[axis] == x.dim(axis)) sizes[axis] = 0;
  }
  const auto open_sizes = std::count_if(sizes.begin(), sizes.end(), [](Dim size) { return !size.is_known(); });
  const auto empty_sizes = std::count_if(op.shape.begin(), op.shape.end(), may_be_empty);
  bool is_safe = true;
  for (int axis = type.rank(); axis-- > 0;) {
    const bool is_empty = may_be_empty(op.shape[axis]);
    if (sizes[axis].is_known() && (op.shape[axis] != 0)) continue;
    const bool is_first_choice = is_empty ? empty_sizes == 1 : empty_sizes == 0 && open_sizes == 1;
    if (is_first_choice) sizes[axis] = -1;
    is_safe = is_safe && (is_first_choice || !is_empty);
  }
  if (is_safe || opset(b) < 14) return compute(b, "Reshape", {x}, type, {}, {b.dims(sizes)});
  return compute(b, "Reshape", {x}, type, {{"allowzero", 1}}, {b.dims(op.shape)});
}

Outcome lower_transpose(Lowering& b, const Transpose& op, const Node& n) {
  return compute(b, "Transpose", n.inputs, n.output().type(), {{"perm", op.perm.axes()}});
}

// Finds constant bounds, such as 1:-1, that select `range` at every value of a dynamic `size`. They are guessed from
// one large size, and then checked symbolically.
std::optional<std::pair<Dim, Dim>> constant_bounds(const Range& range, Dim size) try {
  Shape symbols;
  size.collect_symbols(symbols);
  if (symbols.empty() || symbols.size() > 3) return std::nullopt;
  Bindings large;
  for (const Dim symbol : symbols) large[symbol] = 1 << 16;
  const Shape sample{range.start.substituted(large), range.count.substituted(large), size.substituted(large)};
  if (!is_known(sample)) return std::nullopt;
  const int64_t length = sample[2].value();
  const auto from_nearer_end = [&](int64_t place) { return place > length / 2 ? place - length : place; };
  const int64_t begin = from_nearer_end(sample[0].value());
  // With a negative step, ONNX clamps a start that lies before the axis to its first element.
  if (range.step < 0 && begin < -1) return std::nullopt;
  const int64_t last = sample[0].value() + (sample[1].value() - 1) * range.step;
  for (int64_t gap = 1; gap <= std::min<int64_t>(std::abs(range.step), 16); ++gap) {
    const int64_t stop = range.step > 0 ? last + gap : last - gap;
    const std::optional<Dim> end =
        stop < 0 || stop >= length ? std::nullopt : std::optional<Dim>(from_nearer_end(stop));
    const bool may_be_open = begin == (range.step > 0 ? 0 : -1);
    if (Range::resolve(begin, end, range.step, size) == range ||
        (may_be_open && Range::resolve({}, end, range.step, size) == range)) {
      return std::pair(Dim(begin), end.value_or(range.step > 0 ? kToTheEnd : kToTheStart));
    }
  }
  return std::nullopt;
} catch (const Refusal&) {  // the model cannot take that size, as when it has only 512 positions
  return std::nullopt;
}

std::pair<Dim, Dim> bounds_of(const Range& range, Dim size) {
  if (range.count == 0) return {0, 0};
  if (const auto bounds = constant_bounds(range, size)) return *bounds;
  const Dim start = place_on_axis(range.start, size);
  if (range.step > 0) {
    const Dim end = range.start + range.count * range.step;
    if (end.is_known() && size.is_known()) return {start, min(end, size)};
    return {start, end == size ? Dim(kToTheEnd) : place_on_axis(end, size)};
  }
  // With a negative step, the end may lie before the first element. Only a negative index can express that.
  const Dim first = may_be_empty(range.count) ? max(min(range.start, size - 1), 0) : range.start;
  const Dim end = first + range.count * range.step;
  return {place_on_axis(first, size), end.low() >= 0 ? end : end - size};
}

Outcome lower_slice(Lowering& b, const Slice& op, const Node& n) {
  const Value x = n.input(0);
  const Type& type = n.output().type();
  Shape starts;
  Shape ends;
  Ints axes;
  Ints steps;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (op.ranges[axis].covers(x.dim(axis))) continue;
    const auto [start, end] = bounds_of(op.ranges[axis], x.dim(axis));
    starts.push_back(start);
    ends.push_back(end);
    axes.push_back(axis);
    steps.push_back(op.ranges[axis].step);
  }
  if (axes.empty()) return x;
  const bool has_steps = steps != Ints(steps.size(), 1);
  if (opset(b) < 10) {
    if (has_steps || !is_known(starts) || !is_known(ends)) return refuse("this Slice needs opset 10");
    return compute(b, "Slice", {x}, type, {{"starts", to_ints(starts)}, {"ends", to_ints(ends)}, {"axes", axes}});
  }
  Attributes part;
  if (const Range& range = op.ranges[axes[0]]; axes.size() == 1 && !has_steps && is_known({range.start, range.count})) {
    part.set({kPart, Ints{axes[0], range.start.value(), range.count.value()}});
  }
  return compute(b, "Slice", {x}, type, part,
                 {b.dims(starts), b.dims(ends), b.ints(axes), has_steps ? b.ints(steps) : Value()});
}

Outcome lower_concat(Lowering& b, const Concat& op, const Node& n) {
  return compute(b, "Concat", n.inputs, n.output().type(), {{"axis", op.axis}});
}

// Leaves out the requantizing of each input, since the Quantize after the Concat rounds in the same way.
Outcome lower_concat_of_own_scales(Lowering& b, const Concat& op, const Node& n) {
  const Node* next = n.output().only_user();
  const bool is_quantized_next = next && (next->as<Quantize>() || next->type == "QuantizeLinear");  // may be lowered
  if (!is_quantized_next || next->output().quantization().is_per_axis()) return Outcome::no_match();
  Values inputs = n.inputs;
  for (Value& x : inputs) {
    const Value stored = x.made_by<Dequantize>() ? x.producer()->input(0) : Value();
    if (!stored || !stored.made_by<Quantize>() || stored.encoding() != next->output().encoding()) continue;
    const Value before = b.dequantize(stored.producer()->input(0));
    if (before.made_by<Dequantize>()) x = before;
  }
  return compute(b, "Concat", inputs, n.output().type(), {{"axis", op.axis}});
}

// ONNX Runtime's optimiser folds a zero Pad into the MaxPool after it. MaxPool ignores its own padding, so the result
// changes unless the input is known not to be negative.
bool would_fold_wrongly(const Pad& op, const Node& n) {
  const auto* clip = n.input(0).made_by<Clip>();
  if (op.mode != PadMode::constant || op.value != 0 || (clip && clip->low == 0 && clip->high == kInfinity))
    return false;
  const Node* user = n.output().only_user();
  const auto* pool = user ? user->as<Pool>() : nullptr;
  return pool && pool->fn == PoolFn::max && n.output().is_float();
}

Outcome lower_pad(Lowering& b, const Pad& op, const Node& n) {
  if (b.options().has_gap(gap::kPadBeforeMaxPool) && would_fold_wrongly(op, n)) {
    return refuse("ONNX Runtime's optimiser would drop the zeros before a MaxPool");
  }
  const Value x = n.input(0);
  const Type& type = n.output().type();
  if (op.mode == PadMode::symmetric || (op.mode == PadMode::wrap && opset(b) < 19)) {
    return refuse("Pad has no mode {} at opset {}", op.mode, opset(b));
  }
  for (int axis = 0; axis < x.rank() && op.mode != PadMode::constant && op.mode != PadMode::edge; ++axis) {
    const Dim widest = max(op.before[axis], op.after[axis]);
    if (widest != 0 && is_less(widest, x.dim(axis)) == false) {
      return refuse("ONNX Runtime pads by less than an axis' size in mode {}", op.mode);
    }
  }
  Shape amounts = op.before;
  amounts.insert(amounts.end(), op.after.begin(), op.after.end());
  if (opset(b) < 11) {
    return compute(b, "Pad", {x}, type,
                   {{"mode", to_string(op.mode)}, {"pads", to_ints(amounts)}, {"value", op.value}});
  }
  Value filler;
  if (op.mode == PadMode::constant && (op.value != 0 || x.is_quantized())) {
    require(!x.quantization().is_per_axis(), "the padded tensor has a scale for each channel");
    const Tensor stored = Tensor::scalar(DType::float64, op.value).converted(x.encoding()).with_quantization({});
    filler = b.constant(stored.cast(working_dtype(b, "Pad", x.dtype())));
  }
  return compute(b, "Pad", {x}, type, {{"mode", to_string(op.mode)}}, {b.dims(amounts), filler});
}

// Lowers reflect, symmetric or wrap padding of any width to a Gather along each padded axis.
Outcome lower_pad_as_gather(Lowering& b, const Pad& op, const Node& n) {
  if (op.mode == PadMode::constant || op.mode == PadMode::edge) return Outcome::no_match();
  Value x = n.input(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (op.before[axis] == 0 && op.after[axis] == 0) continue;
    const Dim size = x.dim(axis);
    const Dim period = op.mode == PadMode::wrap        ? size
                       : op.mode == PadMode::symmetric ? size * 2
                                                       : max(size * 2 - 2, 1);
    const Value places = b.minus(b.iota(n.output().dim(axis)), b.dim(op.before[axis]));
    Value indices = b.binary(BinaryFn::floor_mod, places, b.dim(period));
    if (op.mode != PadMode::wrap) {
      indices = b.minimum(indices, b.minus(b.dim(op.mode == PadMode::symmetric ? period - 1 : period), indices));
    }
    x = b.gather(x, indices, axis);
  }
  return x;
}

Outcome lower_broadcast(Lowering& b, const Broadcast& op, const Node& n) {
  const Value x = n.input(0);
  const Shape sizes = broadcast_pattern(x.shape(), op.shape);
  return compute(b, "Expand", {x}, n.output().type(), {}, {b.dims(sizes)});
}

Outcome lower_tile(Lowering& b, const Tile& op, const Node& n) {
  return compute(b, "Tile", n.inputs, n.output().type(), {}, {b.dims(op.repeats)});
}

Outcome lower_depth_to_space(Lowering& b, const DepthToSpace& op, const Node& n) {
  if (op.channels_last) return refuse("ONNX needs channels first");
  const Type& type = n.output().type();
  if (op.order == BlockOrder::dcr) return compute(b, "DepthToSpace", n.inputs, type, {{"blocksize", op.block}});
  return needing(b, 11, "the order CRD",
                 compute(b, "DepthToSpace", n.inputs, type, {{"blocksize", op.block}, {"mode", "CRD"}}));
}

Outcome lower_space_to_depth(Lowering& b, const SpaceToDepth& op, const Node& n) {
  if (op.channels_last) return refuse("ONNX needs channels first");
  if (op.order != BlockOrder::dcr) return refuse("ONNX's SpaceToDepth has only the DCR channel order");
  return compute(b, "SpaceToDepth", n.inputs, n.output().type(), {{"blocksize", op.block}});
}

}  // namespace

LoweringPatterns movement_patterns() {
  return {lowering_pattern<Reshape, lower_reshape_by_axes>(),
          lowering_pattern<Reshape, lower_reshape>(),
          lowering_pattern<Transpose, lower_transpose>(),
          lowering_pattern<Slice, lower_slice>(),
          lowering_pattern<Concat, lower_concat>(),
          lowering_pattern<Concat, lower_concat_of_own_scales>(),
          lowering_pattern<Pad, lower_pad>(),
          lowering_pattern<Pad, lower_pad_as_gather>(),
          lowering_pattern<Broadcast, lower_broadcast>(),
          lowering_pattern<Tile, lower_tile>(),
          lowering_pattern<DepthToSpace, lower_depth_to_space>(),
          lowering_pattern<SpaceToDepth, lower_space_to_depth>()};
}

}  // namespace opfit::onnx
