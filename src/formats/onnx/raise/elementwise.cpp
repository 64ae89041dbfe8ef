#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "formats/onnx/raise/mappings.h"
#include "formats/onnx/raise/operands.h"
#include "formats/onnx/raise/random.h"
#include "graph/words.h"
#include "ops/shared_weights.h"

namespace opfit::onnx::raising {
namespace {

constexpr double kSeluAlpha = 1.67326319217681884765625;
constexpr double kSeluGamma = 1.05070102214813232421875;

template <UnaryFn Fn>
Outcome raise_unary(Builder& b, const Node& n) {
  return b.unary(Fn, n.input(0));
}

template <BinaryFn Fn>
Outcome raise_binary(Builder& b, const Node& n) {
  return b.binary(Fn, n.input(0), n.input(1));
}

template <BinaryFn Fn>
Outcome raise_swapped(Builder& b, const Node& n) {
  return b.binary(Fn, n.input(1), n.input(0));
}

Value folded(Builder& b, BinaryFn fn, const Node& n) {
  Value result = n.input(0);
  for (size_t i = 1; i < n.inputs.size(); ++i) result = b.binary(fn, result, n.input(i));
  return result;
}

template <BinaryFn Fn>
Outcome raise_variadic(Builder& b, const Node& n) {
  return folded(b, Fn, n);
}

Outcome raise_mean(Builder& b, const Node& n) {
  return b.divide(folded(b, BinaryFn::add, n), static_cast<double>(n.inputs.size()));
}

Outcome raise_identity(Builder&, const Node& n) { return n.input(0); }

Outcome raise_dropout(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value training = n.optional_input(2);
  const Value ratio = n.optional_input(1);
  if (training && known_scalar(training) != 0.0 && (!ratio || known_scalar(ratio) != 0.0)) {
    return outputs_of(n, random_dropout(b, n));
  }
  return outputs_of(
      n, {x, wants_output(n, 1) ? b.full(x.shape(), 1, n.version < 10 ? x.kind() : Kind::boolean) : Value()});
}

Value cast(Builder& b, Value x, Kind to) {
  // However large, compressed weights become plain ones.
  if (x.is_constant() && x.kind() == Kind::float16 && to == Kind::float32) {
    const Value wide =
        b.constant(Tensor::deferred(x.type().with_kind(to), [half = x.constant()] { return half.real(); }), x.name());
    inherit_sharing(x, wide);
    return wide;
  }
  // 8-bit weights that are scaled by hand stay 8-bit.
  constexpr int64_t kManyWeights = 1024;
  const bool are_bytes = x.kind() == Kind::int8 || x.kind() == Kind::uint8;
  if (x.is_constant() && are_bytes && to == Kind::float32 && x.constant().count() >= kManyWeights) {
    return b.dequantize(b.add(Reinterpret{Quantization::per_tensor(1, 0)}, x));
  }
  return b.cast(x, to);
}

Outcome raise_cast(Builder& b, const Node& n) { return cast(b, n.input(0), element_kind(n.attributes.integer("to"))); }

Outcome raise_cast_like(Builder& b, const Node& n) { return cast(b, n.input(0), n.input(1).kind()); }

Outcome raise_bit_cast(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Kind to = element_kind(n.attributes.integer("to"));
  require(byte_size(to) == byte_size(x.kind()), "{} and {} differ in width", x.kind(), to);
  if (to == x.kind() || (is_integer(to) && !x.is_float())) return b.cast(x, to);
  if (!x.is_constant() || to == Kind::boolean) return refuse("only integers can be reinterpreted at run time");
  return b.constant(Tensor::copy_of(to, x.constant().shape(), x.constant().bytes()));
}

Outcome raise_pow(Builder& b, const Node& n) {
  const Value base = n.input(0);
  const Value exponent = n.input(1);
  const double fixed = known_scalar(exponent).value_or(-1);
  const bool is_whole = !exponent.is_float() || (fixed >= 0 && fixed < 64 && fixed == std::floor(fixed));
  if (base.is_float() || is_whole) return b.binary(BinaryFn::pow, base, b.cast(exponent, base.kind()));
  return b.cast(b.binary(BinaryFn::pow, b.cast(base, Kind::float64), b.cast(exponent, Kind::float64)), base.kind());
}

Outcome raise_mod(Builder& b, const Node& n) {
  return b.binary(n.attributes.flag("fmod") ? BinaryFn::trunc_mod : BinaryFn::floor_mod, n.input(0), n.input(1));
}

Outcome raise_bit_shift(Builder& b, const Node& n) {
  const bool left = choice(n, "direction", {"LEFT", "RIGHT"}) == 0;
  return b.binary(left ? BinaryFn::shift_left : BinaryFn::shift_right, n.input(0), n.input(1));
}

Outcome raise_prelu(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value slope = n.input(1);
  const bool is_per_channel = n.version < 7 && slope.rank() == 1 && x.rank() > 1;
  return b.binary(BinaryFn::prelu, x, is_per_channel ? b.along_axis(slope, 1, x.rank()) : slope);
}

Outcome raise_where(Builder& b, const Node& n) { return b.select(n.input(0), n.input(1), n.input(2)); }

Outcome raise_clip(Builder& b, const Node& n) {
  Value x = n.input(0);
  const Value low = given_input(n, 1);
  const Value high = given_input(n, 2);
  const std::optional<double> least = low ? known_scalar(low) : n.attributes.number("min", -kInfinity);
  const std::optional<double> most = high ? known_scalar(high) : n.attributes.number("max", kInfinity);
  if (x.is_float() && least && most) {
    // Exporters write the largest float for a side that is open.
    constexpr double kLargest = std::numeric_limits<float>::max();
    const bool is_single = x.kind() == Kind::float32;
    return b.clip(x, is_single && *least == -kLargest ? -kInfinity : std::min(*least, *most),
                  is_single && *most == kLargest ? kInfinity : *most);
  }
  if (low) x = b.maximum(x, b.reshape(low, {}));
  return high ? b.minimum(x, b.reshape(high, {})) : x;
}

Outcome raise_is_inf(Builder& b, const Node& n) {
  return is_infinite(b, n.input(0), n.attributes.flag("detect_positive", true),
                     n.attributes.flag("detect_negative", true));
}

Outcome raise_reciprocal(Builder& b, const Node& n) { return b.divide(1, n.input(0)); }

// Kahan's corrections, which cancel the rounding of 1 + x and of exp(x).
Outcome raise_log1p(Builder& b, const Node& n) {
  const Value x = widened(b, n.input(0));
  const Value u = b.plus(x, 1);
  const Value corrected = b.times(b.unary(UnaryFn::log, u), b.divide(x, b.minus(u, 1)));
  const Value is_itself = b.binary(BinaryFn::logical_or, b.equal(u, 1), b.equal(u, kInfinity));
  return b.cast(b.select(is_itself, x, corrected), n.input(0).kind());
}

Outcome raise_expm1(Builder& b, const Node& n) {
  const Value x = widened(b, n.input(0));
  const Value u = b.unary(UnaryFn::exp, x);
  const Value plain = b.minus(u, 1);
  const Value corrected = b.select(b.equal(u, 1), x, b.times(plain, b.divide(x, b.unary(UnaryFn::log, u))));
  const Value result = b.select(b.less(b.unary(UnaryFn::abs, x), 1), corrected, plain);
  return b.cast(b.select(b.less(x, kInfinity), result, x), n.input(0).kind());  // fast kernels lose infinity and NaN
}

// The activations that recurrent and fused ops name too.
struct Activation {
  std::string_view name;
  size_t parameters;
  double alpha, beta;
  Value (*apply)(Builder& b, Value x, double alpha, double beta);
};

constexpr std::array<Activation, 12> kActivations{{
    {"Relu", 0, 0, 0, [](Builder& b, Value x, double, double) { return x.is_float() ? b.relu(x) : b.maximum(x, 0); }},
    {"Tanh", 0, 0, 0, [](Builder& b, Value x, double, double) { return b.unary(UnaryFn::tanh, x); }},
    {"Sigmoid", 0, 0, 0, [](Builder& b, Value x, double, double) { return b.unary(UnaryFn::sigmoid, x); }},
    {"Softplus", 0, 0, 0, [](Builder& b, Value x, double, double) { return b.unary(UnaryFn::softplus, x); }},
    {"Softsign", 0, 0, 0,
     [](Builder& b, Value x, double, double) { return b.divide(x, b.plus(b.unary(UnaryFn::abs, x), 1)); }},
    {"LeakyRelu", 1, 0.01, 0,
     [](Builder& b, Value x, double alpha, double) { return unary_with(b, UnaryFn::leaky_relu, x, alpha); }},
    {"Elu", 1, 1, 0, [](Builder& b, Value x, double alpha, double) { return unary_with(b, UnaryFn::elu, x, alpha); }},
    {"ThresholdedRelu", 1, 1, 0,
     [](Builder& b, Value x, double alpha, double) { return b.select(b.less(alpha, x), x, 0); }},
    {"HardSigmoid", 2, 0.2, 0.5,
     [](Builder& b, Value x, double alpha, double beta) {
       return unary_with(b, UnaryFn::hard_sigmoid, x, alpha, beta);
     }},
    {"Affine", 2, 1, 0,
     [](Builder& b, Value x, double alpha, double beta) { return b.plus(scaled(b, x, alpha), beta); }},
    {"ScaledTanh", 2, 1, 1,
     [](Builder& b, Value x, double alpha, double beta) {
       return scaled(b, b.unary(UnaryFn::tanh, scaled(b, x, beta)), alpha);
     }},
    {"Clip", 2, -kInfinity, kInfinity,
     [](Builder& b, Value x, double low, double high) { return b.clip(x, low, high); }},
}};

const Activation& activation_named(std::string_view name) {
  for (const Activation& known : kActivations) {
    if (lowercase(name) == lowercase(known.name)) return known;
  }
  decline("the activation \"{}\" is not known", name);
}

Outcome raise_activation(Builder& b, const Node& n) {
  const Activation& known = activation_named(n.type);
  return known.apply(b, n.input(0), n.attributes.number("alpha", known.alpha), n.attributes.number("beta", known.beta));
}

Outcome raise_selu(Builder& b, const Node& n) {
  const Value elu = unary_with(b, UnaryFn::elu, n.input(0), n.attributes.number("alpha", kSeluAlpha));
  return scaled(b, elu, n.attributes.number("gamma", kSeluGamma));
}

Outcome raise_celu(Builder& b, const Node& n) {
  const double alpha = n.attributes.number("alpha", 1);
  require(alpha != 0, "alpha is 0");
  const Value x = widened(b, n.input(0));
  if (alpha > 0) {
    return b.cast(scaled(b, unary_with(b, UnaryFn::elu, scaled(b, x, 1 / alpha), 1), alpha), n.input(0).kind());
  }
  const Value below = b.times(b.minus(b.unary(UnaryFn::exp, b.divide(x, alpha)), 1), alpha);
  return b.cast(b.select(b.less(x, 0), below, x), n.input(0).kind());
}

Outcome raise_shrink(Builder& b, const Node& n) {
  const Value x = n.input(0).is_float() ? n.input(0) : b.cast(n.input(0), Kind::float64);
  const double lambda = n.attributes.number("lambd", 0.5);
  const double bias = n.attributes.number("bias", 0);
  const Value above = b.select(b.less(lambda, x), b.minus(x, bias), 0);
  return b.cast(b.select(b.less(x, -lambda), b.plus(x, bias), above), n.input(0).kind());
}

Value swish(Builder& b, Value x, double alpha) {
  return alpha == 1 ? b.unary(UnaryFn::silu, x) : b.times(x, b.unary(UnaryFn::sigmoid, b.times(x, alpha)));
}

// With a second input, as SwiGLU and GeGLU have, the activation is a gate on it.
Value gated(Builder& b, const Node& n, Value gate) { return n.inputs.size() > 1 ? b.times(gate, n.input(1)) : gate; }

Outcome raise_swish(Builder& b, const Node& n) {
  return gated(b, n, swish(b, n.input(0), n.attributes.number("alpha", 1)));
}

Outcome raise_quick_gelu(Builder& b, const Node& n) {
  return swish(b, n.input(0), n.attributes.number("alpha", 1.702));
}

Outcome raise_gelu(Builder& b, const Node& n) {
  const bool is_exact = choice(n, "approximate", {"none", "tanh"}) == 0;
  return gated(b, n, b.unary(is_exact ? UnaryFn::gelu : UnaryFn::gelu_tanh, n.input(0)));
}

template <UnaryFn Fn>
Outcome raise_biased(Builder& b, const Node& n) {
  return b.unary(Fn, n.optional_input(1) ? b.plus(n.input(0), n.input(1)) : n.input(0));
}

Outcome raise_image_scaler(Builder& b, const Node& n) {
  const Value x = scaled(b, n.input(0), n.attributes.number("scale", 1));
  const Value bias = b.cast(b.constant(Tensor::of_floats(n.attributes.numbers("bias", {0}))), x.kind());
  return b.plus(x, b.along_axis(bias, 1, x.rank()));
}

}  // namespace

Value activation(Builder& b, std::string_view name, Value x, const Floats& parameters) {
  const Activation& known = activation_named(name);
  return known.apply(b, x, parameters.empty() ? known.alpha : parameters[0],
                     parameters.size() < 2 ? known.beta : parameters[1]);
}

size_t parameter_count(std::string_view activation_name) { return activation_named(activation_name).parameters; }

OpMappings elementwise_ops() {
  return {
      {"Abs", raise_unary<UnaryFn::abs>},
      {"Acos", raise_unary<UnaryFn::acos>},
      {"Acosh", raise_unary<UnaryFn::acosh>},
      {"Add", raise_binary<BinaryFn::add>},
      {"Affine", raise_activation, "alpha beta"},
      {"And", raise_binary<BinaryFn::logical_and>},
      {"Asin", raise_unary<UnaryFn::asin>},
      {"Asinh", raise_unary<UnaryFn::asinh>},
      {"Atan", raise_unary<UnaryFn::atan>},
      {"Atanh", raise_unary<UnaryFn::atanh>},
      {"BitCast", raise_bit_cast, "to"},
      {"BitShift", raise_bit_shift, "direction"},
      {"BitwiseAnd", raise_binary<BinaryFn::bit_and>},
      {"BitwiseNot", raise_unary<UnaryFn::bit_not>},
      {"BitwiseOr", raise_binary<BinaryFn::bit_or>},
      {"BitwiseXor", raise_binary<BinaryFn::bit_xor>},
      {"Cast", raise_cast, "to saturate round_mode"},  // the last two concern float8 alone
      {"CastLike", raise_cast_like, "saturate round_mode"},
      {"Ceil", raise_unary<UnaryFn::ceil>},
      {"Celu", raise_celu, "alpha"},
      {"Clip", raise_clip, "min max"},
      {"Cos", raise_unary<UnaryFn::cos>},
      {"Cosh", raise_unary<UnaryFn::cosh>},
      {"Div", raise_binary<BinaryFn::div>},
      {"Dropout", raise_dropout, "ratio seed"},
      {"Elu", raise_activation, "alpha"},
      {"Equal", raise_binary<BinaryFn::equal>},
      {"Erf", raise_unary<UnaryFn::erf>},
      {"Exp", raise_unary<UnaryFn::exp>},
      {"Expm1", raise_expm1},
      {"Floor", raise_unary<UnaryFn::floor>},
      {"GeGLU", raise_gelu, "approximate"},
      {"Gelu", raise_gelu, "approximate"},
      {"Greater", raise_swapped<BinaryFn::less>},
      {"GreaterOrEqual", raise_swapped<BinaryFn::less_equal>},
      {"HardSigmoid", raise_activation, "alpha beta"},
      {"HardSwish", raise_unary<UnaryFn::hard_swish>},
      {"Identity", raise_identity},
      {"ImageScaler", raise_image_scaler, "bias scale"},
      {"IsInf", raise_is_inf, "detect_negative detect_positive"},
      {"IsNaN", raise_unary<UnaryFn::is_nan>},
      {"LeakyRelu", raise_activation, "alpha"},
      {"Less", raise_binary<BinaryFn::less>},
      {"LessOrEqual", raise_binary<BinaryFn::less_equal>},
      {"Log", raise_unary<UnaryFn::log>},
      {"Log1p", raise_log1p},
      {"Max", raise_variadic<BinaryFn::max>},
      {"Mean", raise_mean},
      {"Min", raise_variadic<BinaryFn::min>},
      {"Mish", raise_unary<UnaryFn::mish>},
      {"Mod", raise_mod, "fmod"},
      {"Mul", raise_binary<BinaryFn::mul>},
      {"Neg", raise_unary<UnaryFn::neg>},
      {"Not", raise_unary<UnaryFn::logical_not>},
      {"Or", raise_binary<BinaryFn::logical_or>},
      {"PRelu", raise_prelu},
      {"Pow", raise_pow},
      {"Reciprocal", raise_reciprocal},
      {"Relu", raise_activation},
      {"Round", raise_unary<UnaryFn::round>},
      {"ScaledTanh", raise_activation, "alpha beta"},
      {"Selu", raise_selu, "alpha gamma"},
      {"Shrink", raise_shrink, "bias lambd"},
      {"Sigmoid", raise_activation},
      {"Sign", raise_unary<UnaryFn::sign>},
      {"Sin", raise_unary<UnaryFn::sin>},
      {"Sinh", raise_unary<UnaryFn::sinh>},
      {"Softplus", raise_activation},
      {"Softsign", raise_activation},
      {"Sqrt", raise_unary<UnaryFn::sqrt>},
      {"Sub", raise_binary<BinaryFn::sub>},
      {"Sum", raise_variadic<BinaryFn::add>},
      {"SwiGLU", raise_swish, "alpha"},
      {"Swish", raise_swish, "alpha"},
      {"Tan", raise_unary<UnaryFn::tan>},
      {"Tanh", raise_activation},
      {"ThresholdedRelu", raise_activation, "alpha"},
      {"Where", raise_where},
      {"Xor", raise_binary<BinaryFn::logical_xor>},
      {"com.microsoft:BiasGelu", raise_biased<UnaryFn::gelu>},
      {"com.microsoft:FastGelu", raise_biased<UnaryFn::gelu_tanh>},
      {"com.microsoft:Gelu", raise_unary<UnaryFn::gelu>},
      {"com.microsoft:QuickGelu", raise_quick_gelu, "alpha"},
  };
}

}  // namespace opfit::onnx::raising
