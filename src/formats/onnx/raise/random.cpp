#include "formats/onnx/raise/random.h"

#include "formats/common/noise.h"
#include "formats/onnx/raise/operands.h"

namespace opfit::onnx::raising {
namespace {

Kind result_kind(const Node& n, Kind fallback) {
  return n.attributes.has("dtype") ? element_kind(n.attributes.integer("dtype")) : fallback;
}

// The ops named ...Like take their shape and type from an input.
Value drawn(Builder& b, const Node& n, Distribution distribution, double scale, double offset) {
  const Type like =
      n.inputs.empty() ? Type{Kind::float32, to_shape(n.attributes.integers("shape"))} : n.input(0).type();
  const Kind kind = result_kind(n, like.kind);
  require(is_float(kind), "{}: its noise would be of {}, not of a float type", kInvalid, kind);
  return b.cast(scaled_noise(b, distribution, like.shape, scale, offset), kind);
}

Outcome raise_normal(Builder& b, const Node& n) {
  return drawn(b, n, Distribution::normal, n.attributes.number("scale", 1), n.attributes.number("mean", 0));
}

Outcome raise_uniform(Builder& b, const Node& n) {
  const double low = n.attributes.number("low", 0);
  return drawn(b, n, Distribution::uniform, n.attributes.number("high", 1) - low, low);
}

// 1 with the given probability, as the specification says. ONNX Runtime 1.32 gives 0 with that probability.
Outcome raise_bernoulli(Builder& b, const Node& n) {
  const Value p = n.input(0);
  return b.cast(b.less(noise(b, Distribution::uniform, p.shape()), b.cast(p, Kind::float32)), result_kind(n, p.kind()));
}

Outcome raise_multinomial(Builder& b, const Node& n) {
  return sample_with_replacement(b, n.input(0), positive_attribute(n, "sample_size", 1), result_kind(n, Kind::int32));
}

}  // namespace

Values random_dropout(Builder& b, const Node& n) {
  constexpr double kDefaultRatio = 0.5;
  const Value x = n.input(0);
  const auto as_float = [&](Value scalar) { return b.cast(b.reshape(scalar, {}), Kind::float32); };
  const Value asked = n.optional_input(1) ? as_float(n.input(1)) : b.scalar(kDefaultRatio);
  const Value ratio = b.times(asked, as_float(n.input(2)));  // 0 outside training
  const Value is_kept = b.less_equal(ratio, noise(b, Distribution::uniform, x.shape()));
  const Value factors = b.divide(b.cast(is_kept, Kind::float32), b.minus(1.0, ratio));
  return {b.times(x, b.cast(factors, x.kind())), is_kept};
}

bool is_seeded(const Node& n) {
  if (n.type == "Dropout" && (!n.optional_input(2) || known_scalar(n.input(2)) == 0.0)) return false;
  return n.attributes.has("seed");
}

bool has_own_random_sequence(const Node& n) { return is_seeded(n) || n.type == "Bernoulli"; }

OpMappings random_ops() {
  return {
      {"Bernoulli", raise_bernoulli, "dtype seed"},
      {"Multinomial", raise_multinomial, "dtype sample_size seed"},
      {"RandomNormal", raise_normal, "dtype mean scale seed shape"},
      {"RandomNormalLike", raise_normal, "dtype mean scale seed"},
      {"RandomUniform", raise_uniform, "dtype high low seed shape"},
      {"RandomUniformLike", raise_uniform, "dtype high low seed"},
  };
}

}  // namespace opfit::onnx::raising
