#include <cmath>

#include "formats/common/formulas.h"
#include "formats/openvino/import/converters.h"

namespace opfit::openvino {
namespace {

void require_numpy_broadcast(const Node& n) { choice(n, "auto_broadcast", {"numpy", "none", "explicit"}); }

template <UnaryFn kFn>
Outcome import_unary(Builder& b, const Node& n) {
  return b.unary(kFn, n.input(0));
}

template <UnaryFn kFn>
Outcome import_rounding(Builder& b, const Node& n) {
  return n.input(0).is_float() ? b.unary(kFn, n.input(0)) : n.input(0);
}

Outcome import_round(Builder& b, const Node& n) {
  const Value x = n.input(0);
  if (choice(n, "mode", {"half_to_even", "half_away_from_zero"}) == 0 || !x.is_float()) {
    return import_rounding<UnaryFn::round>(b, n);
  }
  const Value size = b.unary(UnaryFn::abs, x);
  const Value whole = b.unary(UnaryFn::floor, size);
  return b.times(b.unary(UnaryFn::sign, x), b.select(b.less(b.minus(size, whole), 0.5), whole, b.plus(whole, 1)));
}

Outcome import_relu(Builder& b, const Node& n) { return b.relu(n.input(0)); }

Outcome import_clamp(Builder& b, const Node& n) {
  const double low = n.attributes.number("min");
  const double high = n.attributes.number("max");
  return n.input(0).is_float() ? b.clip(n.input(0), low, high) : b.clip(n.input(0), std::ceil(low), std::floor(high));
}

Outcome import_elu(Builder& b, const Node& n) {
  return unary_with(b, UnaryFn::elu, n.input(0), n.attributes.number("alpha"));
}

Outcome import_selu(Builder& b, const Node& n) {
  return b.times(unary_with(b, UnaryFn::elu, n.input(0), fixed_number(n.input(1))), fixed_number(n.input(2)));
}

Outcome import_gelu(Builder& b, const Node& n) {
  return b.unary(choice(n, "approximation_mode", {"erf", "tanh"}) == 0 ? UnaryFn::gelu : UnaryFn::gelu_tanh,
                 n.input(0));
}

Outcome import_swish(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value beta = n.optional_input(1);
  if (!beta || known_scalar(beta) == 1) return b.unary(UnaryFn::silu, x);
  return b.times(x, b.unary(UnaryFn::sigmoid, b.times(x, beta)));
}

Outcome import_hard_sigmoid(Builder& b, const Node& n) {
  return unary_with(b, UnaryFn::hard_sigmoid, n.input(0), fixed_number(n.input(1)), fixed_number(n.input(2)));
}

Outcome import_h_sigmoid(Builder& b, const Node& n) {
  return unary_with(b, UnaryFn::hard_sigmoid, n.input(0), 1.0 / 6, 0.5);
}

Outcome import_soft_sign(Builder& b, const Node& n) { return softsign(b, n.input(0)); }

Outcome import_prelu(Builder& b, const Node& n) {
  const Value x = n.input(0);
  Value slope = n.input(1);
  if (const std::optional<double> alpha = known_scalar(slope); alpha && x.is_float()) {
    return unary_with(b, UnaryFn::leaky_relu, x, *alpha);
  }
  if (slope.rank() == 1 && x.rank() >= 2 && slope.dim(0) != 1 && may_equal(slope.dim(0), x.dim(1))) {
    require(x.rank() == 2 || x.dim(1).is_known() || slope.dim(0) != x.dim(-1),
            "whether the slope is for the channels or for the last axis depends on a size that is not fixed");
    slope = b.along_axis(slope, 1, x.rank());
  }
  return b.binary(BinaryFn::prelu, x, b.cast(slope, x.dtype()));
}

Outcome import_is_finite(Builder& b, const Node& n) { return b.less(b.unary(UnaryFn::abs, n.input(0)), kInfinity); }

Outcome import_is_inf(Builder& b, const Node& n) {
  return is_infinite(b, n.input(0), n.attributes.flag("detect_positive", true),
                     n.attributes.flag("detect_negative", true));
}

Outcome import_bitwise_not(Builder& b, const Node& n) {
  return b.unary(n.input(0).dtype() == DType::boolean ? UnaryFn::logical_not : UnaryFn::bit_not, n.input(0));
}

template <BinaryFn kFn, bool kSwapped = false>
Outcome import_binary(Builder& b, const Node& n) {
  require_numpy_broadcast(n);
  return b.binary(kFn, n.input(kSwapped ? 1 : 0), n.input(kSwapped ? 0 : 1));
}

template <BinaryFn kOnIntegers, BinaryFn kOnBooleans>
Outcome import_bitwise(Builder& b, const Node& n) {
  return n.input(0).dtype() == DType::boolean ? import_binary<kOnBooleans>(b, n) : import_binary<kOnIntegers>(b, n);
}

Outcome import_multiply(Builder& b, const Node& n) {
  require_numpy_broadcast(n);
  for (const size_t first : {0, 1}) {
    if (const Value real = as_dequantized(b, n.input(first), n.input(1 - first))) return real;
  }
  return b.times(n.input(0), n.input(1));
}

Outcome import_divide(Builder& b, const Node& n) {
  const bool floors = !n.input(0).is_float() && n.attributes.flag("m_pythondiv", true);
  return floors ? import_binary<BinaryFn::floor_div>(b, n) : import_binary<BinaryFn::div>(b, n);
}

Outcome import_select(Builder& b, const Node& n) {
  require_numpy_broadcast(n);
  return b.select(n.input(0), n.input(1), n.input(2));
}

Outcome import_convert(Builder& b, const Node& n) {
  if (const Value stored = convert_stored(b, n)) return stored;
  return b.cast(n.input(0), dtype_attribute(n, "destination_type", ""));
}

Outcome import_convert_like(Builder& b, const Node& n) { return b.cast(n.input(0), n.input(1).dtype()); }

Outcome import_identity(Builder&, const Node& n) { return n.input(0); }

}  // namespace

OpConverters elementwise_converters() {
  return {
      {"Abs", import_unary<UnaryFn::abs>},
      {"Acos", import_unary<UnaryFn::acos>},
      {"Acosh", import_unary<UnaryFn::acosh>},
      {"Add", import_binary<BinaryFn::add>},
      {"Asin", import_unary<UnaryFn::asin>},
      {"Asinh", import_unary<UnaryFn::asinh>},
      {"Atan", import_unary<UnaryFn::atan>},
      {"Atanh", import_unary<UnaryFn::atanh>},
      {"BitwiseAnd", import_bitwise<BinaryFn::bit_and, BinaryFn::logical_and>},
      {"BitwiseLeftShift", import_binary<BinaryFn::shift_left>},
      {"BitwiseNot", import_bitwise_not},
      {"BitwiseOr", import_bitwise<BinaryFn::bit_or, BinaryFn::logical_or>},
      {"BitwiseRightShift", import_binary<BinaryFn::shift_right>},
      {"BitwiseXor", import_bitwise<BinaryFn::bit_xor, BinaryFn::logical_xor>},
      {"Ceiling", import_rounding<UnaryFn::ceil>},
      {"Clamp", import_clamp},
      {"Convert", import_convert},
      {"ConvertLike", import_convert_like},
      {"Cos", import_unary<UnaryFn::cos>},
      {"Cosh", import_unary<UnaryFn::cosh>},
      {"Divide", import_divide},
      {"Elu", import_elu},
      {"Equal", import_binary<BinaryFn::equal>},
      {"Erf", import_unary<UnaryFn::erf>},
      {"Exp", import_unary<UnaryFn::exp>},
      {"Floor", import_rounding<UnaryFn::floor>},
      {"FloorMod", import_binary<BinaryFn::floor_mod>},
      {"Gelu", import_gelu},
      {"Greater", import_binary<BinaryFn::less, true>},
      {"GreaterEqual", import_binary<BinaryFn::less_equal, true>},
      {"HardSigmoid", import_hard_sigmoid},
      {"HSigmoid", import_h_sigmoid},
      {"HSwish", import_unary<UnaryFn::hard_swish>},
      {"Identity", import_identity},
      {"IsFinite", import_is_finite},
      {"IsInf", import_is_inf},
      {"IsNaN", import_unary<UnaryFn::is_nan>},
      {"Less", import_binary<BinaryFn::less>},
      {"LessEqual", import_binary<BinaryFn::less_equal>},
      {"Log", import_unary<UnaryFn::log>},
      {"LogicalAnd", import_binary<BinaryFn::logical_and>},
      {"LogicalNot", import_unary<UnaryFn::logical_not>},
      {"LogicalOr", import_binary<BinaryFn::logical_or>},
      {"LogicalXor", import_binary<BinaryFn::logical_xor>},
      {"Maximum", import_binary<BinaryFn::max>},
      {"Minimum", import_binary<BinaryFn::min>},
      {"Mish", import_unary<UnaryFn::mish>},
      {"Mod", import_binary<BinaryFn::trunc_mod>},
      {"Multiply", import_multiply},
      {"Negative", import_unary<UnaryFn::neg>},
      {"NotEqual", import_binary<BinaryFn::not_equal>},
      {"Power", import_binary<BinaryFn::pow>},
      {"PReLU", import_prelu},
      {"ReLU", import_relu},
      {"Round", import_round},
      {"Select", import_select},
      {"Selu", import_selu},
      {"Sigmoid", import_unary<UnaryFn::sigmoid>},
      {"Sign", import_unary<UnaryFn::sign>},
      {"Sin", import_unary<UnaryFn::sin>},
      {"Sinh", import_unary<UnaryFn::sinh>},
      {"SoftPlus", import_unary<UnaryFn::softplus>},
      {"SoftSign", import_soft_sign},
      {"Sqrt", import_unary<UnaryFn::sqrt>},
      {"SquaredDifference", import_binary<BinaryFn::squared_difference>},
      {"Subtract", import_binary<BinaryFn::sub>},
      {"Swish", import_swish},
      {"Tan", import_unary<UnaryFn::tan>},
      {"Tanh", import_unary<UnaryFn::tanh>},
      {"Xor", import_binary<BinaryFn::logical_xor>},
  };
}

}  // namespace opfit::openvino
