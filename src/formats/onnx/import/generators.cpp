#include <algorithm>

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

// Ops that make a tensor from sizes and numbers.

Outcome import_constant(Builder& b, const Node& n) {
  const Attributes& a = n.attributes;
  const std::string& name = n.output().name();
  if (a.has("value_float")) return b.scalar(a.number("value_float"));
  if (a.has("value_floats")) return b.constant(Tensor::of_floats(a.numbers("value_floats")), name);
  if (a.has("value_int")) return b.constant(Tensor::of_ints({a.integer("value_int")}).reshaped({}), name);
  if (a.has("value_ints")) return b.constant(Tensor::of_ints(a.integers("value_ints")), name);
  return b.constant(a.tensor("value"), name);
}

Outcome import_constant_of_shape(Builder& b, const Node& n) {
  const Tensor value = n.attributes.has("value") ? n.attributes.tensor("value") : Tensor::scalar(DType::float32, 0);
  return b.broadcast_to(b.constant(value.reshaped({})), sizes_in(b, n.input(0)));
}

Outcome import_shape(Builder& b, const Node& n) {
  const int64_t rank = n.input(0).rank();
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = n.attributes.integer(name, fallback);
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int first = bound("start", 0);
  return b.dims(part_of(n.input(0).shape(), first, std::max(first, bound("end", rank))));
}

Outcome import_size(Builder& b, const Node& n) { return b.dim(n.input(0).type().count()); }

Outcome import_eye_like(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_rank(x, 2);
  const Value diagonal = b.plus(positions(b, x.dim(0), 0, 2), b.dim(n.attributes.integer("k", 0)));
  const DType dtype = n.attributes.has("dtype") ? element_dtype(n.attributes.integer("dtype")) : x.dtype();
  return b.cast(b.equal(diagonal, positions(b, x.dim(1), 1, 2)), dtype);
}

// The symbolic size or integer that a scalar is known to hold, even if its dtype is float.
std::optional<Dim> whole_number(Value x) {
  if (x.is_float() && x.made_by<Cast>()) return whole_number(x.producer()->input(0));
  if (x.is_float() && x.is_constant()) {
    const int64_t whole = x.constant().ints().at(0);
    return static_cast<double>(whole) == x.constant().item() ? std::optional<Dim>(whole) : std::nullopt;
  }
  const std::optional<Shape> dims = x.is_float() ? std::nullopt : known_dims(x);
  return dims ? std::optional(dims->at(0)) : std::nullopt;
}

Dim range_length(Builder& b, Value start, Value limit, Value delta) {
  const std::optional<Dim> first = whole_number(start);
  const std::optional<Dim> end = whole_number(limit);
  const std::optional<Dim> step = whole_number(delta);
  if (first && end && step && step->is_known()) {
    return max(0, step->value() > 0 ? ceil_div(*end - *first, *step) : ceil_div(*first - *end, -*step));
  }
  if (!start.is_float()) {
    return single_size(
        b, b.maximum(b.unary(UnaryFn::neg, b.binary(BinaryFn::floor_div, b.minus(start, limit), delta)), 0));
  }
  // Runtimes divide in float64. Some targets lack float64, so it is used only where the division folds to a constant.
  const Value distance = b.minus(limit, start);
  const DType dtype = distance.is_constant() && delta.is_constant() ? DType::float64 : start.dtype();
  return single_size(b, b.maximum(b.unary(UnaryFn::ceil, b.divide(b.cast(distance, dtype), b.cast(delta, dtype))), 0));
}

Outcome import_range(Builder& b, const Node& n) {
  const auto operand = [&](size_t index) { return widened(b, b.reshape(n.input(index), {})); };
  const Value start = operand(0);
  const Value delta = operand(2);
  const Dim count = range_length(b, start, operand(1), delta);
  Value values = start.dtype() == DType::int32 ? b.iota(count, DType::int32) : b.cast(b.iota(count), start.dtype());
  if (known_scalar(delta) != 1.0) values = b.times(values, delta);
  if (known_scalar(start) != 0.0) values = b.plus(values, start);
  return b.cast(values, n.input(0).dtype());
}

Outcome import_affine_grid(Builder& b, const Node& n) {
  const Value theta = n.input(0);
  require_rank(theta, 3);
  const Shape shape = sizes_in(b, n.input(1));
  const Shape sizes = part_of(shape, 2, static_cast<int>(shape.size()));
  const int rank = static_cast<int>(sizes.size());
  const bool align_corners = n.attributes.flag("align_corners");

  Values coordinates;  // x first, and then a 1 for the translation
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Value cell = positions(b, sizes[axis], axis, rank, theta.dtype());
    const Value span = b.cast(b.dim(align_corners ? max(sizes[axis] - 1, 1) : sizes[axis]), theta.dtype());
    const Value unit = b.divide(align_corners ? cell : b.plus(cell, 0.5), span);
    coordinates.push_back(b.broadcast_to(b.minus(b.times(unit, 2), 1), sizes));
  }
  coordinates.push_back(b.full(sizes, 1, theta.dtype()));
  const Value points = b.reshape(b.stack(coordinates, rank), {1, product(sizes), rank + 1});
  const Value moved = b.add(MatMul{.transpose_b = true}, {points, theta});
  return b.reshape(moved, joined(joined({theta.dim(0)}, sizes), {rank}));
}

}  // namespace

CheckedConverters generator_ops() {
  return {
      {"AffineGrid", import_affine_grid, "align_corners"},
      {"Constant", import_constant, "value value_float value_floats value_int value_ints"},
      {"ConstantOfShape", import_constant_of_shape, "value"},
      {"EyeLike", import_eye_like, "dtype k"},
      {"Range", import_range, "stash_type"},
      {"Shape", import_shape, "start end"},
      {"Size", import_size},
  };
}

}  // namespace opfit::onnx::importing
