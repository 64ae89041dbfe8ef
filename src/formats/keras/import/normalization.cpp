#include "formats/keras/import/converters.h"

namespace opfit::keras::importing {
namespace {

constexpr double kSmallestDeviation = 1e-7;

Ints axes_of(const Call& c, Value x) { return sorted_axes(c.has("axis") ? c.integers("axis") : Ints{-1}, x.rank()); }

// Gives weights that have one axis for each of `axes` the rank of `x`.
Value spread(Builder& b, Value weights, Value x, const Ints& axes) {
  if (weights.rank() == x.rank()) return weights;
  require_rank(weights, static_cast<int>(axes.size()));
  Shape shape(x.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = weights.shape()[i];
  return b.reshape(weights, shape);
}

size_t affine_count(const Call& c) { return (c.flag("scale", true) ? 1 : 0) + (c.flag("center", true) ? 1 : 0); }

Value scaled_and_shifted(Builder& b, const Call& c, Value y, const Ints& axes) {
  const Values weights = c.weights(b, affine_count(c));
  if (c.flag("scale", true)) y = b.times(y, spread(b, weights.front(), y, axes));
  return c.flag("center", true) ? b.plus(y, spread(b, weights.back(), y, axes)) : y;
}

Outcome import_batch_normalization(Builder& b, const Call& c) {
  require_inference(c);
  const Value x = as_float(b, c.tensor());
  const size_t statistics = affine_count(c);
  Values weights = c.weights(b, statistics + 2);
  for (Value& each : weights) each = spread(b, each, x, axes_of(c, x));
  Value factor = b.unary(UnaryFn::rsqrt, b.plus(weights[statistics + 1], c.number("epsilon")));
  if (c.flag("scale", true)) factor = b.times(factor, weights[0]);
  const Operand center = c.flag("center", true) ? Operand(weights[statistics - 1]) : Operand(0.0);
  return b.plus(b.times(x, factor), b.minus(center, b.times(weights[statistics], factor)));
}

Outcome import_layer_normalization(Builder& b, const Call& c) {
  require_own_class(c.has("axis") && c.has("center"));
  const Value x = as_float(b, c.tensor());
  const Ints axes = axes_of(c, x);
  return scaled_and_shifted(b, c, b.add(Normalize{axes, static_cast<float>(c.number("epsilon"))}, x), axes);
}

Outcome import_rms_normalization(Builder& b, const Call& c) {
  require_own_class(c.is_keras_3() && c.has("axis"));
  const Value x = as_float(b, c.tensor());
  const Ints axes = axes_of(c, x);
  const Value power = b.plus(b.reduce(ReduceFn::mean, b.times(x, x), axes), c.number("epsilon"));
  return b.times(b.times(x, b.unary(UnaryFn::rsqrt, power)), spread(b, c.weights(b, 1)[0], x, axes));
}

Outcome import_group_normalization(Builder& b, const Call& c) {
  require(!c.mask(), "its input is masked");
  const Value x = as_float(b, c.tensor());
  const int axis = resolve_axis(c.integer("axis", -1), x.rank());
  const int64_t channels = x.dim(axis).value();
  const int64_t groups = c.integer("groups") == -1 ? channels : c.integer("groups");
  require(axis > 0 && groups > 0 && channels % groups == 0, "{} channels do not make {} groups", channels, groups);
  const Shape& shape = x.shape();
  const Value grouped = b.reshape(x, {shape[0], product(Shape(shape.begin() + 1, shape.begin() + axis)), groups,
                                      product(Shape(shape.begin() + axis + 1, shape.end())) * (channels / groups)});
  const Value y = b.add(Normalize{{1, 3}, static_cast<float>(c.number("epsilon"))}, grouped);
  return scaled_and_shifted(b, c, b.reshape(y, shape), {axis});
}

Outcome import_unit_normalization(Builder& b, const Call& c) {
  const Value x = as_float(b, c.tensor());
  return b.add(Normalize{axes_of(c, x), c.is_keras_3() ? 1e-24F : 1e-12F, Norm::l2}, x);
}

// The statistics are either settings, or weights that adapt() found: the mean, the variance and a count.
Outcome import_normalization(Builder& b, const Call& c) {
  const Value x = as_float(b, c.tensor());
  const Ints axes = c.has("axis") ? sorted_axes(c.integers("axis"), x.rank()) : Ints();
  const auto statistic = [&](const char* name, size_t index) {
    const Value given = c.has(name) ? c.operand(b, name, DType::float32) : c.weights(b, 3)[index];
    if (given.type().count() == 1) return b.reshape(given, {});
    Shape shape(x.rank(), 1);
    for (const int64_t axis : axes) shape[axis] = x.shape()[axis];
    return b.reshape(given, shape);
  };
  const Value mean = statistic("mean", 0);
  const Value deviation = b.maximum(b.unary(UnaryFn::sqrt, statistic("variance", 1)), kSmallestDeviation);
  return c.flag("invert") ? b.plus(b.times(x, deviation), mean) : b.divide(b.minus(x, mean), deviation);
}

Outcome import_rescaling(Builder& b, const Call& c) {
  const Value y = b.times(as_float(b, c.tensor()), c.operand(b, "scale", DType::float32));
  return c.has("offset") ? b.plus(y, c.operand(b, "offset", DType::float32)) : y;
}

Outcome import_layer_scale(Builder& b, const Call& c) { return b.times(c.tensor(), c.weights(b, 1)[0]); }

}  // namespace

LayerConverters normalization_layers() {
  return {
      {"BatchNormalization", import_batch_normalization,
       "axis center epsilon fused momentum renorm_momentum scale synchronized"},
      {"GroupNormalization", import_group_normalization, "axis center epsilon groups scale"},
      {"LayerNormalization", import_layer_normalization, "axis center epsilon scale"},
      {"Normalization", import_normalization, "axis invert mean variance"},
      {"RMSNormalization", import_rms_normalization, "axis epsilon"},
      {"Rescaling", import_rescaling, "offset scale"},
      {"UnitNormalization", import_unit_normalization, "axis"},
      {"keras.applications.LayerScale", import_layer_scale, "init_values projection_dim"},
  };
}

}  // namespace opfit::keras::importing
