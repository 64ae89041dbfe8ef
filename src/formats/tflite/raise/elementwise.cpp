#include <cmath>

#include "formats/tflite/raise/operands.h"

namespace opfit::tflite::raising {
namespace {

template <UnaryFn Fn>
Outcome raise_unary(Builder& b, const Node& n) {
  return b.unary(Fn, n.input(0), result_of(n));
}

template <BinaryFn Fn>
Outcome raise_binary(Builder& b, const Node& n) {
  return fused(b, n, b.binary(Fn, n.input(0), n.input(1), result_of(n)));
}

template <BinaryFn Fn>
Outcome raise_swapped(Builder& b, const Node& n) {
  return b.binary(Fn, n.input(1), n.input(0));
}

template <BinaryFn Fn>
Outcome raise_extreme(Builder& b, const Node& n) {
  return b.binary(Fn, stored_input(b, n, 0), stored_input(b, n, 1));
}

Value clipped(Builder& b, const Node& n, double low, double high) {
  return b.add(Clip{low, high}, n.input(0), result_of(n));
}

Outcome raise_relu(Builder& b, const Node& n) { return clipped(b, n, 0, kInfinity); }
Outcome raise_relu6(Builder& b, const Node& n) { return clipped(b, n, 0, 6); }
Outcome raise_relu_n1_to_1(Builder& b, const Node& n) { return clipped(b, n, -1, 1); }
Outcome raise_relu_0_to_1(Builder& b, const Node& n) { return clipped(b, n, 0, 1); }

Outcome raise_elu(Builder& b, const Node& n) { return b.add(Unary{UnaryFn::elu, 1}, n.input(0), result_of(n)); }

Outcome raise_leaky_relu(Builder& b, const Node& n) {
  return b.add(Unary{UnaryFn::leaky_relu, static_cast<float>(n.attributes.number("alpha"))}, n.input(0), result_of(n));
}

Outcome raise_gelu(Builder& b, const Node& n) {
  return b.unary(n.attributes.flag("approximate") ? UnaryFn::gelu_tanh : UnaryFn::gelu, n.input(0), result_of(n));
}

Outcome raise_square(Builder& b, const Node& n) {
  return b.binary(BinaryFn::mul, n.input(0), n.input(0), result_of(n));
}

Outcome raise_add_n(Builder& b, const Node& n) {
  Value sum = b.dequantize(n.input(0));
  for (size_t i = 1; i < n.inputs.size(); ++i) sum = b.plus(sum, b.dequantize(n.input(i)));
  return b.convert(sum, n.output().encoding());
}

Outcome raise_select_v2(Builder& b, const Node& n) {
  return b.select(n.input(0), stored_input(b, n, 1), stored_input(b, n, 2));
}

// A condition of rank 1 chooses along the first axis, not the last.
Outcome raise_select(Builder& b, const Node& n) {
  const Value condition = n.input(0);
  if (condition.rank() != 1 || n.input(1).rank() <= 1) return raise_select_v2(b, n);
  return b.select(b.along_axis(condition, 0, n.input(1).rank()), stored_input(b, n, 1), stored_input(b, n, 2));
}

Outcome raise_cast(Builder& b, const Node& n) { return b.cast(reinterpreted(b, n.input(0), {}), n.output().kind()); }

Outcome raise_quantize(Builder& b, const Node& n) {
  if (!n.output().is_quantized()) return refuse("its output has no scale");
  if (!n.input(0).is_float() && !n.input(0).is_quantized()) return refuse("its input has no scale");
  return b.convert(n.input(0), n.output().encoding());
}

Outcome raise_dequantize(Builder& b, const Node& n) {
  if (!n.input(0).is_float() && !n.input(0).is_quantized()) return refuse("its input has no scale");
  return b.convert(n.input(0), {n.output().kind()});
}

// The range is first moved so that zero is one of the levels.
Outcome raise_fake_quant(Builder& b, const Node& n) {
  const int64_t bits = n.attributes.integer("num_bits");
  const auto low = static_cast<float>(n.attributes.number("min"));
  const auto high = static_cast<float>(n.attributes.number("max"));
  if (n.attributes.flag("narrow_range")) return refuse("narrow_range is set, which LiteRT does not run");
  if (bits < 2 || bits > 16 || !(low < high))
    return refuse("{} bits from {} to {} are no valid range", bits, low, high);
  const auto steps = static_cast<float>((1 << bits) - 1);
  const float scale = (high - low) / steps;
  const float zero = std::fmin(std::fmax(std::round(-low / scale), 0.0F), steps);
  const float first = -zero * scale;
  const Value level = b.times(b.minus(b.clip(n.input(0), first, (steps - zero) * scale), first), 1 / scale);
  return b.plus(b.times(b.unary(UnaryFn::floor, b.plus(level, 0.5)), scale), first);
}

// How many boundaries are not above each value.
Outcome raise_bucketize(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Kind kind = x.kind() == Kind::float64 ? x.kind() : Kind::float32;
  const Value boundaries = b.cast(b.constant(Tensor::of_floats(n.attributes.numbers("boundaries"))), kind);
  const Value passed = b.less_equal(boundaries, b.unsqueeze(b.cast(x, kind), {-1}));
  return b.reduce(ReduceFn::sum, b.cast(passed, Kind::int32), {-1}, false);
}

Outcome raise_copy(Builder&, const Node& n) { return n.input(0); }

}  // namespace

Mappings elementwise_mappings() {
  return {
      {"ABS", raise_unary<UnaryFn::abs>},
      {"ADD", raise_binary<BinaryFn::add>},
      {"ADD_N", raise_add_n},
      {"ATAN2", raise_binary<BinaryFn::atan2>, kStays},
      {"BITWISE_XOR", raise_binary<BinaryFn::bit_xor>},
      {"BUCKETIZE", raise_bucketize, kStays},
      {"CAST", raise_cast},
      {"CEIL", raise_unary<UnaryFn::ceil>},
      {"COS", raise_unary<UnaryFn::cos>},
      {"DENSIFY", raise_copy},
      {"DEQUANTIZE", raise_dequantize},
      {"DIV", raise_binary<BinaryFn::div>},
      {"ELU", raise_elu},
      {"EQUAL", raise_binary<BinaryFn::equal>},
      {"EXP", raise_unary<UnaryFn::exp>},
      {"FAKE_QUANT", raise_fake_quant, kStays},
      {"FLOOR", raise_unary<UnaryFn::floor>},
      {"FLOOR_DIV", raise_binary<BinaryFn::floor_div>},
      {"FLOOR_MOD", raise_binary<BinaryFn::floor_mod>},
      {"GELU", raise_gelu},
      {"GREATER", raise_swapped<BinaryFn::less>},
      {"GREATER_EQUAL", raise_swapped<BinaryFn::less_equal>},
      {"HARD_SWISH", raise_unary<UnaryFn::hard_swish>},
      {"LEAKY_RELU", raise_leaky_relu},
      {"LESS", raise_binary<BinaryFn::less>},
      {"LESS_EQUAL", raise_binary<BinaryFn::less_equal>},
      {"LOG", raise_unary<UnaryFn::log>},
      {"LOGICAL_AND", raise_binary<BinaryFn::logical_and>},
      {"LOGICAL_NOT", raise_unary<UnaryFn::logical_not>},
      {"LOGICAL_OR", raise_binary<BinaryFn::logical_or>},
      {"LOGISTIC", raise_unary<UnaryFn::sigmoid>},
      {"MAXIMUM", raise_extreme<BinaryFn::max>},
      {"MINIMUM", raise_extreme<BinaryFn::min>},
      {"MUL", raise_binary<BinaryFn::mul>},
      {"NEG", raise_unary<UnaryFn::neg>},
      {"NOT_EQUAL", raise_binary<BinaryFn::not_equal>},
      {"POW", raise_binary<BinaryFn::pow>},
      {"PRELU", raise_binary<BinaryFn::prelu>},
      {"QUANTIZE", raise_quantize},
      {"READ_VARIABLE", raise_copy},  // of the value that expose_state gave it
      {"RELU", raise_relu},
      {"RELU6", raise_relu6},
      {"RELU_0_TO_1", raise_relu_0_to_1},
      {"RELU_N1_TO_1", raise_relu_n1_to_1},
      {"RIGHT_SHIFT", raise_binary<BinaryFn::shift_right>},
      {"ROUND", raise_unary<UnaryFn::round>},
      {"RSQRT", raise_unary<UnaryFn::rsqrt>},
      {"SELECT", raise_select},
      {"SELECT_V2", raise_select_v2},
      {"SIGN", raise_unary<UnaryFn::sign>},
      {"SIN", raise_unary<UnaryFn::sin>},
      {"SQRT", raise_unary<UnaryFn::sqrt>},
      {"SQUARE", raise_square},
      {"SQUARED_DIFFERENCE", raise_binary<BinaryFn::squared_difference>},
      {"STABLEHLO_ADD", raise_binary<BinaryFn::add>},
      {"STABLEHLO_MAXIMUM", raise_extreme<BinaryFn::max>},
      {"STABLEHLO_MINIMUM", raise_extreme<BinaryFn::min>},
      {"STABLEHLO_MULTIPLY", raise_binary<BinaryFn::mul>},
      {"SUB", raise_binary<BinaryFn::sub>},
      {"TANH", raise_unary<UnaryFn::tanh>},
  };
}

}  // namespace opfit::tflite::raising
