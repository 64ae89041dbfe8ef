#include <algorithm>
#include <cmath>

#include "ops/shared_weights.h"
#include "passes/match.h"
#include "passes/simplify/families.h"

namespace opfit {
namespace {

// The output-channel axis of a layer with constant weights, in its result and in its weights.
struct Channels {
  int result_axis;
  int weights_axis;
  // If above 1, the weights' first axis gives the group, and `weights_axis` the channel within the group.
  int64_t groups = 1;
};

std::optional<Channels> channels_of(const Node& layer) {
  if (!layer.is_core() || layer.inputs.size() < 2 || !is_weights(layer.input(1))) return std::nullopt;
  const int rank = layer.output().rank();
  if (const auto* op = layer.as<Conv>()) return Channels{channel_axis(rank, op->channels_last), 0};
  if (const auto* op = layer.as<ConvTranspose>()) {
    return Channels{channel_axis(rank, op->channels_last), channel_axis(rank, op->channels_last), op->groups};
  }
  const auto* op = layer.as<MatMul>();
  if (op == nullptr || layer.input(1).rank() != 2) return std::nullopt;
  return Channels{rank - 1, op->transpose_b ? 0 : 1};
}

// The constant as a vector of `count`, if it varies along that axis alone; else null.
Value per_channel(Builder& b, Value constant, int axis, Dim count) {
  const Dim size = constant.type().count();
  if (size != 1 && (axis < 0 || size != count || constant.dim(axis) != count)) return {};
  return b.broadcast_to(b.reshape(constant, {size}), {count});
}

// Shapes a per-channel vector to broadcast against weights [groups * rows, ...], whose `axis` counts within a group.
Value beside_weights(Builder& b, Value vector, Value weights, int axis, int64_t groups) {
  if (groups == 1) return b.along_axis(vector, axis, weights.rank());
  const Dim rows = floor_div(weights.dim(0), groups);
  const Dim columns = weights.dim(axis);
  Shape shape(weights.rank(), 1);
  shape[0] = weights.dim(0);
  shape[axis] = columns;
  return b.reshape(b.broadcast_to(b.reshape(vector, {groups, 1, columns}), {groups, rows, columns}), shape);
}

// Where an axis is after a reshape that keeps it whole, or -1.
int axis_after_reshape(const Shape& from, int axis, const Shape& to) {
  const Dim inner = product(Shape(from.begin() + axis + 1, from.end()));
  Dim behind = 1;
  for (int i = static_cast<int>(to.size()) - 1; i >= 0; --i) {
    if (behind == inner && to[i] == from[axis]) return i;
    behind = behind * to[i];
  }
  return -1;
}

// Scaling weights that another layer uses too would make a second copy of them.
bool may_scale(Value weights) { return weights.is_constant() && is_used_once(weights) && !is_shared(weights); }

// Folds a per-channel scale or shift into the weights and bias of the layer before it.
Outcome absorb_step_after_layer(Builder& b, const Binary&, const Node& n) {
  const std::optional<ConstantStep> step = constant_step(n.output());
  if (!step || !is_used_once(step->x)) return Outcome::no_match();
  const Value result = step->x.made_by<Reshape>() ? source_of(step->x) : step->x;
  const Node* layer = result.producer();
  const std::optional<Channels> channels = layer && is_used_once(result) ? channels_of(*layer) : std::nullopt;
  if (!channels) return Outcome::no_match();
  const int axis = result == step->x ? channels->result_axis
                                     : axis_after_reshape(result.shape(), channels->result_axis, step->x.shape());
  const Value vector = per_channel(b, step->constant, axis, result.dim(channels->result_axis));
  if (!vector) return Outcome::no_match();

  Values inputs = layer->inputs;
  const Value bias = layer->optional_input(2);
  if (!bias && step->fn == BinaryFn::add) {
    inputs.push_back(vector);
  } else if (!vector.is_constant() || (bias && !bias.is_constant())) {
    return Outcome::no_match();
  } else if (step->is_shift()) {
    inputs.resize(3);
    inputs[2] = bias ? b.binary(step->fn, bias, vector) : b.unary(UnaryFn::neg, vector);
  } else {
    const Value weights = inputs[1];
    if (!may_scale(weights) || !is_moderate(*step)) return Outcome::no_match();
    inputs[1] =
        b.binary(step->fn, weights, beside_weights(b, vector, weights, channels->weights_axis, channels->groups));
    if (bias) inputs[2] = b.binary(step->fn, bias, vector);
  }
  return b.reshape(b.add(layer->op, inputs), n.output().shape());
}

// Folds a per-channel scale or shift into the convolution after it. A shift is folded only if there is no padding,
// since the padded zeros would be shifted too.
Outcome absorb_step_before_conv(Builder& b, const Conv& op, const Node& n) {
  const std::optional<ConstantStep> step = is_used_once(n.input(0)) ? constant_step(n.input(0)) : std::nullopt;
  const Value weights = n.input(1);
  if (!step || !may_scale(weights) || !is_moderate(*step)) return Outcome::no_match();
  const Value bias = n.optional_input(2);
  if (step->is_shift() && (op.window.is_padded() || (bias && !bias.is_constant()))) return Outcome::no_match();
  const int axis = channel_axis(weights.rank(), op.channels_last);
  const Value vector = per_channel(b, step->constant, axis, step->x.dim(axis));
  if (!vector) return Outcome::no_match();

  const Value spread = beside_weights(b, vector, weights, axis, op.groups);
  Values inputs = n.inputs;
  inputs[0] = step->x;
  if (step->is_shift()) {
    const Value response = b.reduce(ReduceFn::sum, b.times(weights, spread), axis_range(1, weights.rank()), false);
    inputs.resize(3);
    inputs[2] = b.binary(step->fn, bias ? Operand(bias) : Operand(0), response);
  } else {
    inputs[1] = b.binary(step->fn, weights, spread);
  }
  return b.add(op, inputs);
}

// Folds a reversal of the input's channels into the weights.
Outcome absorb_reversed_channels(Builder& b, const Conv& op, const Node& n) {
  const Slice* slice = only_use_of<Slice>(n.input(0));
  if (slice == nullptr || op.groups != 1 || !is_weights(n.input(1))) return Outcome::no_match();
  if (is_shared(n.input(1))) return Outcome::no_match();
  const Value x = source_of(n.input(0));
  const int channels = channel_axis(x.rank(), op.channels_last);
  if (x.shape() != n.input(0).shape()) return Outcome::no_match();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (slice->ranges[axis].step != (axis == channels ? -1 : 1)) return Outcome::no_match();
  }
  Values inputs = n.inputs;
  inputs[0] = x;
  inputs[1] = b.reverse(n.input(1), channels);
  return b.add(op, inputs, n.result_encoding());
}

// Folds a zero Pad of the spatial axes into the convolution's own padding, even through a Transpose.
Outcome absorb_padding(Builder& b, const Conv& op, const Node& n) {
  const auto* transpose = n.input(0).made_by<Transpose>();
  const Value padded = transpose ? source_of(n.input(0)) : n.input(0);
  const auto* found = padded.made_by<Pad>();
  if (found == nullptr || found->mode != PadMode::constant || found->value != 0) return Outcome::no_match();
  const Perm perm = transpose ? transpose->perm : Perm::identity(padded.rank());
  const Pad pad = found->permuted(perm);
  for (const int axis : {0, channel_axis(padded.rank(), op.channels_last)}) {
    if (pad.before[axis] != 0 || pad.after[axis] != 0) return Outcome::no_match();
  }

  Conv conv = op;
  const Shape before = spatial_part(pad.before, op.channels_last);
  const Shape after = spatial_part(pad.after, op.channels_last);
  if (!is_known(before) || !is_known(after) || !is_known(op.window.before) || !is_known(op.window.after)) {
    return Outcome::no_match();
  }
  for (int i = 0; i < op.window.rank(); ++i) {
    conv.window.before[i] = op.window.before[i] + before[i];
    conv.window.after[i] = op.window.after[i] + after[i];
  }
  Values inputs = n.inputs;
  inputs[0] = b.transpose(source_of(padded), perm);
  // A Pad that others read too is absorbed only as "same" padding, for which no format needs a Pad of its own.
  const Ints kernel = to_ints(spatial_part(n.input(1).shape(), op.channels_last));
  const bool is_same = conv.window == conv.window.same(spatial_part(inputs[0].shape(), op.channels_last), kernel);
  if (!is_same && !(is_used_once(padded) && is_used_once(n.input(0)))) return Outcome::no_match();
  return b.add(conv, inputs, n.result_encoding());
}

// Folds a Slice that crops a convolution's result into the convolution, as less padding.
Outcome absorb_cropping(Builder& b, const Slice& op, const Node& n) {
  const Value result = n.input(0);
  const Conv* found = only_use_of<Conv>(result);
  if (found == nullptr) return Outcome::no_match();
  Conv conv = *found;
  for (int axis = 0; axis < result.rank(); ++axis) {
    const Range& range = op.ranges[axis];
    if (range.covers(result.dim(axis))) continue;
    const int i = axis - first_spatial_axis(conv.channels_last);
    if (i < 0 || i >= conv.window.rank() || range.step != 1 || range.count == 0) return Outcome::no_match();
    Dim& before = conv.window.before[i];
    Dim& after = conv.window.after[i];
    before = before - range.start * conv.window.strides[i];
    after = after - (result.dim(axis) - range.start - range.count) * conv.window.strides[i];
    if (!is_known({before, after}) || before.value() < 0 || after.value() < 0) return Outcome::no_match();
  }
  return b.add(conv, result.producer()->inputs, result.producer()->result_encoding());
}

// Recognises plain integer weights, followed by explicit nodes that shift and scale them, as quantized weights.
Outcome absorb_step_into_stored_weights(Builder& b, const Binary&, const Node& n) {
  const std::optional<ConstantStep> step = constant_step(n.output());
  if (!step || !step->x.made_by<Dequantize>() || !source_of(step->x).is_constant()) return Outcome::no_match();
  const Value stored = source_of(step->x);
  const Quantization& old = stored.quantization();
  if (std::ranges::count(old.scales, 1.0F) != std::ssize(old.scales)) return Outcome::no_match();

  const Tensor numbers = known_values(step->constant).value_or(Tensor::scalar(DType::float32, NAN));
  const auto varying = std::ranges::find(numbers.shape(), numbers.count());
  if (numbers.count() > 1 && varying == numbers.shape().end()) return Outcome::no_match();
  const int axis = numbers.count() == 1 ? old.axis : stored.rank() - static_cast<int>(numbers.shape().end() - varying);
  if (old.is_per_axis() && axis != old.axis) return Outcome::no_match();

  const Floats given = numbers.floats();
  Floats scales;
  Ints zero_points;
  for (size_t i = 0; i < std::max(given.size(), old.scales.size()); ++i) {
    const float number = given[i % given.size()];
    const int64_t zero_point = old.zero_points[i % old.scales.size()];
    const bool is_scale = step->fn == BinaryFn::mul && std::isnormal(number) && number > 0;
    const bool is_zero_point = step->fn == BinaryFn::sub && zero_point == 0 && number == std::round(number) &&
                               number >= static_cast<float>(lowest(stored.dtype())) &&
                               number <= static_cast<float>(highest(stored.dtype()));
    if (!is_scale && !is_zero_point) return Outcome::no_match();
    scales.push_back(is_scale ? number : 1);
    zero_points.push_back(is_scale ? zero_point : static_cast<int64_t>(number));
  }
  const Quantization grid = Quantization::per_axis(std::move(scales), std::move(zero_points), axis);
  return b.dequantize(b.constant(stored.constant().with_quantization(grid), stored.name()));
}

bool swaps_last_axes(Value x) {
  const Transpose* op = only_use_of<Transpose>(x);
  return op != nullptr && x.rank() >= 2 && op->perm == Perm::swapping(x.rank(), x.rank() - 2, x.rank() - 1);
}

// Folds Transposes into a MatMul's flags. A dense layer keeps the Transpose of its input: no format's dense op has that
// flag, and a later change of layout may still cancel it.
Outcome absorb_transposes(Builder& b, const MatMul& op, const Node& n) {
  const bool first = swaps_last_axes(n.input(0)) && (op.transpose_a || !is_weights(n.input(1)));
  const bool second = swaps_last_axes(n.input(1));
  if (!first && !second) return Outcome::no_match();
  Values inputs = n.inputs;
  if (first) inputs[0] = source_of(inputs[0]);
  if (second) inputs[1] = source_of(inputs[1]);
  return b.add(MatMul{op.transpose_a != first, op.transpose_b != second, op.dynamic}, inputs, n.result_encoding());
}

}  // namespace

Rules weight_rules() {
  return {rule<Binary, absorb_step_after_layer>(),
          rule<Binary, absorb_step_into_stored_weights>(),
          rule<Conv, absorb_padding>(),
          rule<Conv, absorb_step_before_conv>(),
          rule<Conv, absorb_reversed_channels>(),
          rule<Slice, absorb_cropping>(),
          rule<MatMul, absorb_transposes>()};
}

}  // namespace opfit
