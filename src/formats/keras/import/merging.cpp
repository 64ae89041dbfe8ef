#include "formats/keras/import/converters.h"

namespace opfit::keras::importing {
namespace {

// An input of lower rank gets new axes after its batch axis.
Values aligned_inputs(Builder& b, const Call& c) {
  Values inputs = c.tensors();
  require(!inputs.empty(), "it has no input");
  const int rank = std::ranges::max(inputs, {}, &Value::rank).rank();
  const bool has_floats = std::ranges::any_of(inputs, &Value::is_float);
  for (Value& x : inputs) {
    if (has_floats) x = as_float(b, x);
    if (x.rank() < rank) x = b.unsqueeze(x, axis_range(1, 1 + rank - x.rank()));
  }
  return inputs;
}

Values input_masks(Builder& b, const Call& c) {
  if (c.kind("x") != Call::Kind::list) return {as_mask(b, c.mask())};
  Values masks;
  for (size_t i = 0; i < c.length("x"); ++i) masks.push_back(as_mask(b, c.mask(fmt::format("x/{}", i))));
  return masks;
}

bool is_given(Value x) { return static_cast<bool>(x); }

Value combined(Builder& b, BinaryFn fn, const Values& inputs) {
  Value result;
  for (const Value x : inputs) {
    if (x) result = result ? b.binary(fn, result, x) : x;
  }
  return result;
}

template <BinaryFn Fn>
Outcome import_merge(Builder& b, const Call& c) {
  require(!c.is_keras_3() || std::ranges::none_of(input_masks(b, c), is_given), "its inputs are masked");
  return combined(b, Fn, aligned_inputs(b, c));
}

// In Keras 3 a masked step counts as 1, and a step that is masked in every input gives 0.
Outcome import_multiply(Builder& b, const Call& c) {
  Values inputs = aligned_inputs(b, c);
  if (!c.is_keras_3()) return combined(b, BinaryFn::mul, inputs);
  Values masks = input_masks(b, c);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!masks[i]) continue;
    require_rank(masks[i], inputs[i].rank() - 1);
    masks[i] = b.unsqueeze(masks[i], {-1});
    inputs[i] = b.select(masks[i], inputs[i], 1);
  }
  const Value y = combined(b, BinaryFn::mul, inputs);
  return std::ranges::all_of(masks, is_given) ? b.select(combined(b, BinaryFn::logical_or, masks), y, 0) : y;
}

Outcome import_average(Builder& b, const Call& c) {
  const Values inputs = aligned_inputs(b, c);
  return b.divide(as_float(b, combined(b, BinaryFn::add, inputs)), static_cast<double>(inputs.size()));
}

Outcome import_concatenate(Builder& b, const Call& c) {
  const Values inputs = aligned_inputs(b, c);
  return b.concat(inputs, resolve_axis(c.integer("axis", -1), inputs[0].rank()));
}

// Keras 2 keeps a step if every input does, and Keras 3 if any does.
Outcome import_merged_mask(Builder& b, const Call& c) {
  return combined(b, c.is_keras_3() ? BinaryFn::logical_or : BinaryFn::logical_and, input_masks(b, c));
}

Outcome import_concatenated_mask(Builder& b, const Call& c) {
  const Values inputs = c.tensors();
  Values masks = input_masks(b, c);
  const int rank = inputs[0].rank();
  for (size_t i = 0; i < inputs.size(); ++i) {
    require_rank(inputs[i], rank);
    require(rank > 0, "its inputs are scalars");
    const Shape steps(inputs[i].shape().begin(), inputs[i].shape().end() - 1);
    if (!masks[i]) masks[i] = b.full(steps, 1, DType::boolean);
    require_rank(masks[i], rank - 1);
  }
  const int axis = resolve_axis(c.integer("axis", -1), rank);
  if (axis < rank - 1) return b.concat(masks, axis);
  return combined(b, c.is_keras_3() ? BinaryFn::logical_or : BinaryFn::logical_and, masks);
}

// Each input becomes [batch, its other axes, the summed axis].
Outcome import_dot(Builder& b, const Call& c) {
  Values inputs = c.tensors();
  const Ints axes = c.integers("axes");
  require(inputs.size() == 2 && !axes.empty(), "it needs two inputs and an axis");
  Shape shape{inputs[0].dim(0)};
  for (size_t i = 0; i < 2; ++i) {
    Value x = as_float(b, inputs[i]);
    const int axis = resolve_axis(i == 0 ? axes.front() : axes.back(), x.rank());
    require(axis > 0, "it sums over the batch");
    if (c.flag("normalize")) x = b.add(Normalize{{axis}, c.is_keras_3() ? 1e-14F : 1e-12F, Norm::l2}, x);
    x = b.transpose(x, Perm::moving(x.rank(), axis, x.rank() - 1));
    const Shape others(x.shape().begin() + 1, x.shape().end() - 1);
    shape.insert(shape.end(), others.begin(), others.end());
    inputs[i] = b.reshape(x, {x.dim(0), product(others), x.dim(-1)});
  }
  if (shape.size() == 1) shape.emplace_back(1);
  return b.reshape(b.add(MatMul{.transpose_b = true}, inputs), shape);
}

Outcome import_scaled_residual(Builder& b, const Call& c) {
  return b.plus(c.tensor("x/0"), b.times(c.tensor("x/1"), c.number("scale")));
}

}  // namespace

LayerConverters merging_layers() {
  return {
      {"Add", import_merge<BinaryFn::add>, ""},
      {"Average", import_average, ""},
      {"Concatenate", import_concatenate, "axis"},
      {"Concatenate.mask", import_concatenated_mask, "axis"},
      {"Dot", import_dot, "axes normalize"},
      {"Maximum", import_merge<BinaryFn::max>, ""},
      {"Merge.mask", import_merged_mask, ""},
      {"Minimum", import_merge<BinaryFn::min>, ""},
      {"Multiply", import_multiply, ""},
      {"Subtract", import_merge<BinaryFn::sub>, ""},
      {"keras.applications.CustomScaleLayer", import_scaled_residual, "scale"},
  };
}

}  // namespace opfit::keras::importing
