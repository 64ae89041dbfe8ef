#include "formats/onnx/import/random.h"

#include "formats/common/noise.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

DType result_dtype(const Node& n, DType fallback) {
  return n.attributes.has("dtype") ? element_dtype(n.attributes.integer("dtype")) : fallback;
}

// The ops named ...Like take their shape and type from an input.
Value drawn(Builder& b, const Node& n, Distribution distribution, double scale, double offset) {
  const Type like =
      n.inputs.empty() ? Type{DType::float32, to_shape(n.attributes.integers("shape"))} : n.input(0).type();
  const DType dtype = result_dtype(n, like.dtype);
  require(is_float(dtype), "{}: its noise would be of {}, not of a float type", kInvalid, dtype);
  return b.cast(scaled_noise(b, distribution, like.shape, scale, offset), dtype);
}

Outcome import_normal(Builder& b, const Node& n) {
  return drawn(b, n, Distribution::normal, n.attributes.number("scale", 1), n.attributes.number("mean", 0));
}

Outcome import_uniform(Builder& b, const Node& n) {
  const double low = n.attributes.number("low", 0);
  return drawn(b, n, Distribution::uniform, n.attributes.number("high", 1) - low, low);
}

// 1 with the given probability, as the specification says. ONNX Runtime 1.32 gives 0 with that probability.
Outcome import_bernoulli(Builder& b, const Node& n) {
  const Value p = n.input(0);
  return b.cast(b.less(noise(b, Distribution::uniform, p.shape()), b.cast(p, DType::float32)),
                result_dtype(n, p.dtype()));
}

Outcome import_multinomial(Builder& b, const Node& n) {
  return sample_with_replacement(b, n.input(0), positive_attribute(n, "sample_size", 1), result_dtype(n, DType::int32));
}

}  // namespace

Values random_dropout(Builder& b, const Node& n) {
  constexpr double kDefaultRatio = 0.5;
  const Value x = n.input(0);
  const auto as_float = [&](Value scalar) { return b.cast(b.reshape(scalar, {}), DType::float32); };
  const Value asked = n.optional_input(1) ? as_float(n.input(1)) : b.scalar(kDefaultRatio);
  const Value ratio = b.times(asked, as_float(n.input(2)));  // 0 unless in training mode
  const Value is_kept = b.less_equal(ratio, noise(b, Distribution::uniform, x.shape()));
  const Value factors = b.divide(b.cast(is_kept, DType::float32), b.minus(1.0, ratio));
  return {b.times(x, b.cast(factors, x.dtype())), is_kept};
}

bool is_seeded(const Node& n) {
  if (n.type == "Dropout" && (!n.optional_input(2) || known_scalar(n.input(2)) == 0.0)) return false;
  return n.attributes.has("seed");
}

bool has_own_random_sequence(const Node& n) { return is_seeded(n) || n.type == "Bernoulli"; }

CheckedConverters random_ops() {
  return {
      {"Bernoulli", import_bernoulli, "dtype seed"},
      {"Multinomial", import_multinomial, "dtype sample_size seed"},
      {"RandomNormal", import_normal, "dtype mean scale seed shape"},
      {"RandomNormalLike", import_normal, "dtype mean scale seed"},
      {"RandomUniform", import_uniform, "dtype high low seed shape"},
      {"RandomUniformLike", import_uniform, "dtype high low seed"},
  };
}

}  // namespace opfit::onnx::importing
