#include <cmath>

#include "formats/openvino/raise/mappings.h"

namespace opfit::openvino {
namespace {

void require_numpy_broadcast(const Node& n) { choice(n, "auto_broadcast", {"numpy", "none", "explicit"}); }

template <UnaryFn kFn>
Outcome raise_unary(Builder& b, const Node& n) {
  return b.unary(kFn, n.input(0));
}

template <UnaryFn kFn>
Outcome raise_rounding(Builder& b, const Node& n) {
  return n.input(0).is_float() ? b.unary(kFn, n.input(0)) : n.input(0);
}

Outcome raise_round(Builder& b, const Node& n) {
  const Value x = n.input(0);
  if (choice(n, "mode", {"half_to_even", "half_away_from_zero"}) == 0 || !x.is_float()) {
    return raise_rounding<UnaryFn::round>(b, n);
  }
  const Value size = b.unary(UnaryFn::abs, x);
  const Value whole = b.unary(UnaryFn::floor, size);
  return b.times(b.unary(UnaryFn::sign, x), b.select(b.less(b.minus(size, whole), 0.5), whole, b.plus(whole, 1)));
}

Outcome raise_relu(Builder& b, const Node& n) { return b.relu(n.input(0)); }

Outcome raise_clamp(Builder& b, const Node& n) {
  const double low = n.attributes.number("min");
  const double high = n.attributes.number("max");
  return n.input(0).is_float() ? b.clip(n.input(0), low, high) : b.clip(n.input(0), std::ceil(low), std::floor(high));
}

Outcome raise_elu(Builder& b, const Node& n) {
  return unary_with(b, UnaryFn::elu, n.input(0), n.attributes.number("alpha"));
}

Outcome raise_selu(Builder& b, const Node& n) {
  return b.times(unary_with(b, UnaryFn::elu, n.input(0), fixed_number(n.input(1))), fixed_number(n.input(2)));
}

Outcome raise_gelu(Builder& b, const Node& n) {
  return b.unary(choice(n, "approximation_mode", {"erf", "tanh"}) == 0 ? UnaryFn::gelu : UnaryFn::gelu_tanh,
                 n.input(0));
}

Outcome raise_swish(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value beta = n.optional_input(1);
  if (!beta || known_scalar(beta) == 1) return b.unary(UnaryFn::silu, x);
  return b.times(x, b.unary(UnaryFn::sigmoid, b.times(x, beta)));
}

Outcome raise_hard_sigmoid(Builder& b, const Node& n) {
  return unary_with(b, UnaryFn::hard_sigmoid, n.input(0), fixed_number(n.input(1)), fixed_number(n.input(2)));
}

Outcome raise_h_sigmoid(Builder& b, const Node& n) {
  return unary_with(b, UnaryFn::hard_sigmoid, n.input(0), 1.0 / 6, 0.5);
}

Outcome raise_soft_sign(Builder& b, const Node& n) {
  return b.divide(n.input(0), b.plus(b.unary(UnaryFn::abs, n.input(0)), 1));
}

Outcome raise_prelu(Builder& b, const Node& n) {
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
  return b.binary(BinaryFn::prelu, x, b.cast(slope, x.kind()));
}

Outcome raise_is_finite(Builder& b, const Node& n) { return b.less(b.unary(UnaryFn::abs, n.input(0)), kInfinity); }

Outcome raise_is_inf(Builder& b, const Node& n) {
  return is_infinite(b, n.input(0), n.attributes.flag("detect_positive", true),
                     n.attributes.flag("detect_negative", true));
}

Outcome raise_bitwise_not(Builder& b, const Node& n) {
  return b.unary(n.input(0).kind() == Kind::boolean ? UnaryFn::logical_not : UnaryFn::bit_not, n.input(0));
}

template <BinaryFn kFn, bool kSwapped = false>
Outcome raise_binary(Builder& b, const Node& n) {
  require_numpy_broadcast(n);
  return b.binary(kFn, n.input(kSwapped ? 1 : 0), n.input(kSwapped ? 0 : 1));
}

template <BinaryFn kOnIntegers, BinaryFn kOnBooleans>
Outcome raise_bitwise(Builder& b, const Node& n) {
  return n.input(0).kind() == Kind::boolean ? raise_binary<kOnBooleans>(b, n) : raise_binary<kOnIntegers>(b, n);
}

Outcome raise_multiply(Builder& b, const Node& n) {
  require_numpy_broadcast(n);
  for (const size_t first : {0, 1}) {
    if (const Value real = as_dequantized(b, n.input(first), n.input(1 - first))) return real;
  }
  return b.times(n.input(0), n.input(1));
}

Outcome raise_divide(Builder& b, const Node& n) {
  const bool floors = !n.input(0).is_float() && n.attributes.flag("m_pythondiv", true);
  return floors ? raise_binary<BinaryFn::floor_div>(b, n) : raise_binary<BinaryFn::div>(b, n);
}

Outcome raise_select(Builder& b, const Node& n) {
  require_numpy_broadcast(n);
  return b.select(n.input(0), n.input(1), n.input(2));
}

Outcome raise_convert(Builder& b, const Node& n) {
  if (const Value stored = convert_stored(b, n)) return stored;
  return b.cast(n.input(0), kind_attribute(n, "destination_type", ""));
}

Outcome raise_convert_like(Builder& b, const Node& n) { return b.cast(n.input(0), n.input(1).kind()); }

Outcome raise_identity(Builder&, const Node& n) { return n.input(0); }

}  // namespace

Mappings elementwise_mappings() {
  return {
      {"Abs", raise_unary<UnaryFn::abs>},
      {"Acos", raise_unary<UnaryFn::acos>},
      {"Acosh", raise_unary<UnaryFn::acosh>},
      {"Add", raise_binary<BinaryFn::add>},
      {"Asin", raise_unary<UnaryFn::asin>},
      {"Asinh", raise_unary<UnaryFn::asinh>},
      {"Atan", raise_unary<UnaryFn::atan>},
      {"Atanh", raise_unary<UnaryFn::atanh>},
      {"BitwiseAnd", raise_bitwise<BinaryFn::bit_and, BinaryFn::logical_and>},
      {"BitwiseLeftShift", raise_binary<BinaryFn::shift_left>},
      {"BitwiseNot", raise_bitwise_not},
      {"BitwiseOr", raise_bitwise<BinaryFn::bit_or, BinaryFn::logical_or>},
      {"BitwiseRightShift", raise_binary<BinaryFn::shift_right>},
      {"BitwiseXor", raise_bitwise<BinaryFn::bit_xor, BinaryFn::logical_xor>},
      {"Ceiling", raise_rounding<UnaryFn::ceil>},
      {"Clamp", raise_clamp},
      {"Convert", raise_convert},
      {"ConvertLike", raise_convert_like},
      {"Cos", raise_unary<UnaryFn::cos>},
      {"Cosh", raise_unary<UnaryFn::cosh>},
      {"Divide", raise_divide},
      {"Elu", raise_elu},
      {"Equal", raise_binary<BinaryFn::equal>},
      {"Erf", raise_unary<UnaryFn::erf>},
      {"Exp", raise_unary<UnaryFn::exp>},
      {"Floor", raise_rounding<UnaryFn::floor>},
      {"FloorMod", raise_binary<BinaryFn::floor_mod>},
      {"Gelu", raise_gelu},
      {"Greater", raise_binary<BinaryFn::less, true>},
      {"GreaterEqual", raise_binary<BinaryFn::less_equal, true>},
      {"HardSigmoid", raise_hard_sigmoid},
      {"HSigmoid", raise_h_sigmoid},
      {"HSwish", raise_unary<UnaryFn::hard_swish>},
      {"Identity", raise_identity},
      {"IsFinite", raise_is_finite},
      {"IsInf", raise_is_inf},
      {"IsNaN", raise_unary<UnaryFn::is_nan>},
      {"Less", raise_binary<BinaryFn::less>},
      {"LessEqual", raise_binary<BinaryFn::less_equal>},
      {"Log", raise_unary<UnaryFn::log>},
      {"LogicalAnd", raise_binary<BinaryFn::logical_and>},
      {"LogicalNot", raise_unary<UnaryFn::logical_not>},
      {"LogicalOr", raise_binary<BinaryFn::logical_or>},
      {"LogicalXor", raise_binary<BinaryFn::logical_xor>},
      {"Maximum", raise_binary<BinaryFn::max>},
      {"Minimum", raise_binary<BinaryFn::min>},
      {"Mish", raise_unary<UnaryFn::mish>},
      {"Mod", raise_binary<BinaryFn::trunc_mod>},
      {"Multiply", raise_multiply},
      {"Negative", raise_unary<UnaryFn::neg>},
      {"NotEqual", raise_binary<BinaryFn::not_equal>},
      {"Power", raise_binary<BinaryFn::pow>},
      {"PReLU", raise_prelu},
      {"ReLU", raise_relu},
      {"Round", raise_round},
      {"Select", raise_select},
      {"Selu", raise_selu},
      {"Sigmoid", raise_unary<UnaryFn::sigmoid>},
      {"Sign", raise_unary<UnaryFn::sign>},
      {"Sin", raise_unary<UnaryFn::sin>},
      {"Sinh", raise_unary<UnaryFn::sinh>},
      {"SoftPlus", raise_unary<UnaryFn::softplus>},
      {"SoftSign", raise_soft_sign},
      {"Sqrt", raise_unary<UnaryFn::sqrt>},
      {"SquaredDifference", raise_binary<BinaryFn::squared_difference>},
      {"Subtract", raise_binary<BinaryFn::sub>},
      {"Swish", raise_swish},
      {"Tan", raise_unary<UnaryFn::tan>},
      {"Tanh", raise_unary<UnaryFn::tanh>},
      {"Xor", raise_binary<BinaryFn::logical_xor>},
  };
}

}  // namespace opfit::openvino
