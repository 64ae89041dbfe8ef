#include <cmath>

#include "formats/tflite/import/operands.h"

namespace opfit::tflite::importing {
namespace {

template <UnaryFn Fn>
Outcome import_unary(Builder& b, const Node& n) {
  return b.unary(Fn, n.input(0), result_of(n));
}

template <BinaryFn Fn>
Outcome import_binary(Builder& b, const Node& n) {
  return fused(b, n, b.binary(Fn, n.input(0), n.input(1), result_of(n)));
}

template <BinaryFn Fn>
Outcome import_swapped(Builder& b, const Node& n) {
  return b.binary(Fn, n.input(1), n.input(0));
}

template <BinaryFn Fn>
Outcome import_extreme(Builder& b, const Node& n) {
  return b.binary(Fn, stored_input(b, n, 0), stored_input(b, n, 1));
}

Value clipped(Builder& b, const Node& n, double low, double high) {
  return b.add(Clip{low, high}, n.input(0), result_of(n));
}

Outcome import_relu(Builder& b, const Node& n) { return clipped(b, n, 0, kInfinity); }
Outcome import_relu6(Builder& b, const Node& n) { return clipped(b, n, 0, 6); }
Outcome import_relu_n1_to_1(Builder& b, const Node& n) { return clipped(b, n, -1, 1); }
Outcome import_relu_0_to_1(Builder& b, const Node& n) { return clipped(b, n, 0, 1); }

Outcome import_elu(Builder& b, const Node& n) { return b.add(Unary{UnaryFn::elu, 1}, n.input(0), result_of(n)); }

Outcome import_leaky_relu(Builder& b, const Node& n) {
  return b.add(Unary{UnaryFn::leaky_relu, static_cast<float>(n.attributes.number("alpha"))}, n.input(0), result_of(n));
}

Outcome import_gelu(Builder& b, const Node& n) {
  return b.unary(n.attributes.flag("approximate") ? UnaryFn::gelu_tanh : UnaryFn::gelu, n.input(0), result_of(n));
}

Outcome import_square(Builder& b, const Node& n) {
  return b.binary(BinaryFn::mul, n.input(0), n.input(0), result_of(n));
}

Outcome import_add_n(Builder& b, const Node& n) {
  Value sum = b.dequantize(n.input(0));
  for (size_t i = 1; i < n.inputs.size(); ++i) sum = b.plus(sum, b.dequantize(n.input(i)));
  return b.convert(sum, n.output().encoding());
}

Outcome import_select_v2(Builder& b, const Node& n) {
  return b.select(n.input(0), stored_input(b, n, 1), stored_input(b, n, 2));
}

// In SELECT, a condition of rank 1 applies to the first axis, and not to the last as broadcasting would have it.
Outcome import_select(Builder& b, const Node& n) {
  const Value condition = n.input(0);
  if (condition.rank() != 1 || n.input(1).rank() <= 1) return import_select_v2(b, n);
  return b.select(b.along_axis(condition, 0, n.input(1).rank()), stored_input(b, n, 1), stored_input(b, n, 2));
}

Outcome import_cast(Builder& b, const Node& n) { return b.cast(reinterpreted(b, n.input(0), {}), n.output().dtype()); }

Outcome import_quantize(Builder& b, const Node& n) {
  if (!n.output().is_quantized()) return refuse("its output has no scale");
  if (!n.input(0).is_float() && !n.input(0).is_quantized()) return refuse("its input has no scale");
  return b.convert(n.input(0), n.output().encoding());
}

Outcome import_dequantize(Builder& b, const Node& n) {
  if (!n.input(0).is_float() && !n.input(0).is_quantized()) return refuse("its input has no scale");
  return b.convert(n.input(0), {n.output().dtype()});
}

// As in TensorFlow, the range is first nudged so that zero is exactly one of the levels.
Outcome import_fake_quant(Builder& b, const Node& n) {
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

// A value's bucket is the number of boundaries that are less than or equal to it.
Outcome import_bucketize(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const DType dtype = x.dtype() == DType::float64 ? x.dtype() : DType::float32;
  const Value boundaries = b.cast(b.constant(Tensor::of_floats(n.attributes.numbers("boundaries"))), dtype);
  const Value passed = b.less_equal(boundaries, b.unsqueeze(b.cast(x, dtype), {-1}));
  return b.reduce(ReduceFn::sum, b.cast(passed, DType::int32), {-1}, false);
}

Outcome import_copy(Builder&, const Node& n) { return n.input(0); }

}  // namespace

OpConverters elementwise_converters() {
  return {
      {"ABS", import_unary<UnaryFn::abs>},
      {"ADD", import_binary<BinaryFn::add>},
      {"ADD_N", import_add_n},
      {"ATAN2", import_binary<BinaryFn::atan2>, kStays},
      {"BITWISE_XOR", import_binary<BinaryFn::bit_xor>},
      {"BUCKETIZE", import_bucketize, kStays},
      {"CAST", import_cast},
      {"CEIL", import_unary<UnaryFn::ceil>},
      {"COS", import_unary<UnaryFn::cos>},
      {"DENSIFY", import_copy},
      {"DEQUANTIZE", import_dequantize},
      {"DIV", import_binary<BinaryFn::div>},
      {"ELU", import_elu},
      {"EQUAL", import_binary<BinaryFn::equal>},
      {"EXP", import_unary<UnaryFn::exp>},
      {"FAKE_QUANT", import_fake_quant, kStays},
      {"FLOOR", import_unary<UnaryFn::floor>},
      {"FLOOR_DIV", import_binary<BinaryFn::floor_div>},
      {"FLOOR_MOD", import_binary<BinaryFn::floor_mod>},
      {"GELU", import_gelu},
      {"GREATER", import_swapped<BinaryFn::less>},
      {"GREATER_EQUAL", import_swapped<BinaryFn::less_equal>},
      {"HARD_SWISH", import_unary<UnaryFn::hard_swish>},
      {"LEAKY_RELU", import_leaky_relu},
      {"LESS", import_binary<BinaryFn::less>},
      {"LESS_EQUAL", import_binary<BinaryFn::less_equal>},
      {"LOG", import_unary<UnaryFn::log>},
      {"LOGICAL_AND", import_binary<BinaryFn::logical_and>},
      {"LOGICAL_NOT", import_unary<UnaryFn::logical_not>},
      {"LOGICAL_OR", import_binary<BinaryFn::logical_or>},
      {"LOGISTIC", import_unary<UnaryFn::sigmoid>},
      {"MAXIMUM", import_extreme<BinaryFn::max>},
      {"MINIMUM", import_extreme<BinaryFn::min>},
      {"MUL", import_binary<BinaryFn::mul>},
      {"NEG", import_unary<UnaryFn::neg>},
      {"NOT_EQUAL", import_binary<BinaryFn::not_equal>},
      {"POW", import_binary<BinaryFn::pow>},
      {"PRELU", import_binary<BinaryFn::prelu>},
      {"QUANTIZE", import_quantize},
      {"READ_VARIABLE", import_copy},  // expose_state has made the current value its input
      {"RELU", import_relu},
      {"RELU6", import_relu6},
      {"RELU_0_TO_1", import_relu_0_to_1},
      {"RELU_N1_TO_1", import_relu_n1_to_1},
      {"RIGHT_SHIFT", import_binary<BinaryFn::shift_right>},
      {"ROUND", import_unary<UnaryFn::round>},
      {"RSQRT", import_unary<UnaryFn::rsqrt>},
      {"SELECT", import_select},
      {"SELECT_V2", import_select_v2},
      {"SIGN", import_unary<UnaryFn::sign>},
      {"SIN", import_unary<UnaryFn::sin>},
      {"SQRT", import_unary<UnaryFn::sqrt>},
      {"SQUARE", import_square},
      {"SQUARED_DIFFERENCE", import_binary<BinaryFn::squared_difference>},
      {"STABLEHLO_ADD", import_binary<BinaryFn::add>},
      {"STABLEHLO_MAXIMUM", import_extreme<BinaryFn::max>},
      {"STABLEHLO_MINIMUM", import_extreme<BinaryFn::min>},
      {"STABLEHLO_MULTIPLY", import_binary<BinaryFn::mul>},
      {"SUB", import_binary<BinaryFn::sub>},
      {"TANH", import_unary<UnaryFn::tanh>},
  };
}

}  // namespace opfit::tflite::importing
