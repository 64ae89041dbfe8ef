#include <cmath>

#include "formats/common/arrays.h"
#include "formats/common/elementwise_converters.h"
#include "formats/common/formulas.h"
#include "formats/tensorflow/import/families.h"

namespace opfit::tensorflow::importing {
namespace {

Outcome import_round(Builder& b, const Node& n) {
  return n.input(0).is_float() ? b.unary(UnaryFn::round, n.input(0)) : n.input(0);
}

Outcome import_square(Builder& b, const Node& n) { return b.times(n.input(0), n.input(0)); }
Outcome import_reciprocal(Builder& b, const Node& n) { return b.divide(1.0, n.input(0)); }
Outcome import_log1p(Builder& b, const Node& n) { return log_one_plus(b, n.input(0)); }
Outcome import_expm1(Builder& b, const Node& n) { return exp_minus_one(b, n.input(0)); }
Outcome import_is_inf(Builder& b, const Node& n) { return is_infinite(b, n.input(0), true, true); }
Outcome import_is_finite(Builder& b, const Node& n) { return b.less(b.unary(UnaryFn::abs, n.input(0)), kInfinity); }

// The x of (0.5 * x) * erfc(-x * sqrt(0.5)), which is how tf.nn.gelu is written; else null.
Value gelu_input(const Node& erfc) {
  const Node* user = erfc.output().only_user();
  const auto* product = erfc.input(0).made_by<Binary>();
  if (user == nullptr || user->type != "Mul" || product == nullptr || product->fn != BinaryFn::mul) return {};
  const Values& factors = erfc.input(0).producer()->inputs;
  const auto* negation = factors[0].made_by<Unary>();
  const bool has_scale = std::abs(known_scalar(factors[1]).value_or(0) - std::sqrt(0.5)) < 1e-6;
  if (negation == nullptr || negation->fn != UnaryFn::neg || !has_scale) return {};
  const Value x = factors[0].producer()->input(0);
  const Node* half = user->input(0).producer();
  const bool is_product = half != nullptr && (half->type == "Mul" || half->as<Binary>() != nullptr);
  return is_product && half->input(1) == x ? x : Value();
}

// A GELU takes the form that becomes one layer.
Outcome import_erfc(Builder& b, const Node& n) {
  const Value x = gelu_input(n);
  return x ? b.plus(b.unary(UnaryFn::erf, b.times(x, std::sqrt(0.5))), 1) : one_minus_erf(b, n.input(0));
}

Outcome import_relu(Builder& b, const Node& n) { return b.relu(n.input(0)); }
Outcome import_relu6(Builder& b, const Node& n) { return b.clip(n.input(0), 0, 6); }
Outcome import_elu(Builder& b, const Node& n) { return unary_with(b, UnaryFn::elu, n.input(0), 1); }

Outcome import_selu(Builder& b, const Node& n) {
  return b.times(unary_with(b, UnaryFn::elu, n.input(0), kSeluAlpha), kSeluScale);
}

Outcome import_leaky_relu(Builder& b, const Node& n) {
  return unary_with(b, UnaryFn::leaky_relu, n.input(0), n.attributes.number("alpha", 0.2));
}

Outcome import_softsign(Builder& b, const Node& n) { return softsign(b, n.input(0)); }

Outcome import_div_no_nan(Builder& b, const Node& n) {
  const Value is_zero = b.equal(n.input(1), 0.0);
  const Value quotient = b.divide(n.input(0), n.input(1));
  return known_scalar(is_zero) == 0.0 ? quotient : b.select(is_zero, 0.0, quotient);
}

Outcome import_mul_no_nan(Builder& b, const Node& n) {
  return b.select(b.equal(n.input(1), 0.0), 0.0, b.times(n.input(0), n.input(1)));
}

Outcome import_xdivy(Builder& b, const Node& n) {
  return b.select(b.equal(n.input(0), 0.0), 0.0, b.divide(n.input(0), n.input(1)));
}

Outcome import_xlogy(Builder& b, const Node& n) {
  return b.select(b.equal(n.input(0), 0.0), 0.0, b.times(n.input(0), b.unary(UnaryFn::log, n.input(1))));
}

Outcome import_add_n(Builder& b, const Node& n) {
  Value sum = n.input(0);
  for (size_t i = 1; i < n.inputs.size(); ++i) sum = b.plus(sum, n.input(i));
  return sum;
}

Outcome import_bias_add(Builder& b, const Node& n) {
  return b.plus(n.input(0), b.along_axis(n.input(1), is_channels_last(n) ? -1 : 1, n.input(0).rank()));
}

Outcome import_clip_by_value(Builder& b, const Node& n) {
  return b.maximum(b.minimum(n.input(0), n.input(2)), n.input(1));
}

Outcome import_select_v2(Builder& b, const Node& n) { return b.select(n.input(0), n.input(1), n.input(2)); }

// A condition of rank 1 applies to the first axis, and not to the last as broadcasting would have it.
Outcome import_select(Builder& b, const Node& n) {
  if (n.input(0).rank() != 1) return import_select_v2(b, n);
  return b.select(b.along_axis(n.input(0), 0, n.input(1).rank()), n.input(1), n.input(2));
}

Outcome import_cast(Builder& b, const Node& n) {
  const DType to = type_attribute(n, "DstT");
  if (n.attributes.flag("Truncate") && is_float(to)) return refuse("it truncates instead of rounding");
  return b.cast(n.input(0), to);
}

}  // namespace

// Without incompatible_shape_error, shapes that cannot be broadcast compare as unequal. Here they are always an error.
CheckedConverters elementwise_converters() {
  return {
      {"Abs", import_unary<UnaryFn::abs>},
      {"Acos", import_unary<UnaryFn::acos>},
      {"Acosh", import_unary<UnaryFn::acosh>},
      {"Add", import_binary<BinaryFn::add>},
      {"AddN", import_add_n},
      {"AddV2", import_binary<BinaryFn::add>},
      {"Asin", import_unary<UnaryFn::asin>},
      {"Asinh", import_unary<UnaryFn::asinh>},
      {"Atan", import_unary<UnaryFn::atan>},
      {"Atan2", import_binary<BinaryFn::atan2>},
      {"Atanh", import_unary<UnaryFn::atanh>},
      {"BiasAdd", import_bias_add, "data_format"},
      {"BiasAddV1", import_bias_add},
      {"BitwiseAnd", import_binary<BinaryFn::bit_and>},
      {"BitwiseOr", import_binary<BinaryFn::bit_or>},
      {"BitwiseXor", import_binary<BinaryFn::bit_xor>},
      {"Cast", import_cast, "SrcT DstT"},
      {"Ceil", import_unary<UnaryFn::ceil>},
      {"ClipByValue", import_clip_by_value},
      {"Cos", import_unary<UnaryFn::cos>},
      {"Cosh", import_unary<UnaryFn::cosh>},
      {"Div", import_binary<BinaryFn::div>},
      {"DivNoNan", import_div_no_nan},
      {"Elu", import_elu},
      {"Equal", import_binary<BinaryFn::equal>, "incompatible_shape_error"},
      {"Erf", import_unary<UnaryFn::erf>},
      {"Erfc", import_erfc},
      {"Exp", import_unary<UnaryFn::exp>},
      {"Expm1", import_expm1},
      {"Floor", import_unary<UnaryFn::floor>},
      {"FloorDiv", import_binary<BinaryFn::floor_div>},
      {"FloorMod", import_binary<BinaryFn::floor_mod>},
      {"Greater", import_swapped<BinaryFn::less>},
      {"GreaterEqual", import_swapped<BinaryFn::less_equal>},
      {"Inv", import_reciprocal},
      {"IsFinite", import_is_finite},
      {"IsInf", import_is_inf},
      {"IsNan", import_unary<UnaryFn::is_nan>},
      {"LeakyRelu", import_leaky_relu, "alpha"},
      {"Less", import_binary<BinaryFn::less>},
      {"LessEqual", import_binary<BinaryFn::less_equal>},
      {"Log", import_unary<UnaryFn::log>},
      {"Log1p", import_log1p},
      {"LogicalAnd", import_binary<BinaryFn::logical_and>},
      {"LogicalNot", import_unary<UnaryFn::logical_not>},
      {"LogicalOr", import_binary<BinaryFn::logical_or>},
      {"Maximum", import_binary<BinaryFn::max>},
      {"Minimum", import_binary<BinaryFn::min>},
      {"Mod", import_binary<BinaryFn::trunc_mod>},
      {"Mul", import_binary<BinaryFn::mul>},
      {"MulNoNan", import_mul_no_nan},
      {"Neg", import_unary<UnaryFn::neg>},
      {"NotEqual", import_binary<BinaryFn::not_equal>, "incompatible_shape_error"},
      {"Pow", import_binary<BinaryFn::pow>},
      {"RealDiv", import_binary<BinaryFn::div>},
      {"Reciprocal", import_reciprocal},
      {"Relu", import_relu},
      {"Relu6", import_relu6},
      {"Rint", import_round},
      {"Round", import_round},
      {"Rsqrt", import_unary<UnaryFn::rsqrt>},
      {"Select", import_select},
      {"SelectV2", import_select_v2},
      {"Selu", import_selu},
      {"Sigmoid", import_unary<UnaryFn::sigmoid>},
      {"Sign", import_unary<UnaryFn::sign>},
      {"Sin", import_unary<UnaryFn::sin>},
      {"Sinh", import_unary<UnaryFn::sinh>},
      {"Softplus", import_unary<UnaryFn::softplus>},
      {"Softsign", import_softsign},
      {"Sqrt", import_unary<UnaryFn::sqrt>},
      {"Square", import_square},
      {"SquaredDifference", import_binary<BinaryFn::squared_difference>},
      {"Sub", import_binary<BinaryFn::sub>},
      {"Tan", import_unary<UnaryFn::tan>},
      {"Tanh", import_unary<UnaryFn::tanh>},
      {"TruncateMod", import_binary<BinaryFn::trunc_mod>},
      {"Xdivy", import_xdivy},
      {"Xlogy", import_xlogy},
  };
}

}  // namespace opfit::tensorflow::importing
