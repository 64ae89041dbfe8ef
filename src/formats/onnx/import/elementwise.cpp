#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "formats/common/elementwise_converters.h"
#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/import/random.h"
#include "ops/shared_weights.h"
#include "support/words.h"

namespace opfit::onnx::importing {
namespace {

Value folded(Builder& b, BinaryFn fn, const Node& n) {
  Value result = n.input(0);
  for (size_t i = 1; i < n.inputs.size(); ++i) result = b.binary(fn, result, n.input(i));
  return result;
}

template <BinaryFn Fn>
Outcome import_variadic(Builder& b, const Node& n) {
  return folded(b, Fn, n);
}

Outcome import_mean(Builder& b, const Node& n) {
  return b.divide(folded(b, BinaryFn::add, n), static_cast<double>(n.inputs.size()));
}

Outcome import_identity(Builder&, const Node& n) { return n.input(0); }

Outcome import_dropout(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value training = n.optional_input(2);
  const Value ratio = n.optional_input(1);
  if (training && known_scalar(training) != 0.0 && (!ratio || known_scalar(ratio) != 0.0)) {
    return outputs_of(n, random_dropout(b, n));
  }
  return outputs_of(
      n, {x, wants_output(n, 1) ? b.full(x.shape(), 1, n.version < 10 ? x.dtype() : DType::boolean) : Value()});
}

Value cast(Builder& b, Value x, DType to) {
  // float16 weights become a float32 constant, however large they are. The conversion is deferred until they are read.
  if (x.is_constant() && x.dtype() == DType::float16 && to == DType::float32) {
    const Value wide =
        b.constant(Tensor::deferred(x.type().with_dtype(to), [half = x.constant()] { return half.real(); }), x.name());
    inherit_sharing(x, wide);
    return wide;
  }
  // 8-bit weights that the model dequantizes with its own Cast and Mul become a Dequantize, so that they stay 8-bit.
  constexpr int64_t kManyWeights = 1024;
  const bool are_bytes = x.dtype() == DType::int8 || x.dtype() == DType::uint8;
  if (x.is_constant() && are_bytes && to == DType::float32 && x.constant().count() >= kManyWeights) {
    return b.dequantize(b.add(Reinterpret{Quantization::per_tensor(1, 0)}, x));
  }
  return b.cast(x, to);
}

Outcome import_cast(Builder& b, const Node& n) {
  return cast(b, n.input(0), element_dtype(n.attributes.integer("to")));
}

Outcome import_cast_like(Builder& b, const Node& n) { return cast(b, n.input(0), n.input(1).dtype()); }

Outcome import_bit_cast(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const DType to = element_dtype(n.attributes.integer("to"));
  require(byte_size(to) == byte_size(x.dtype()), "{} and {} differ in width", x.dtype(), to);
  if (to == x.dtype() || (is_integer(to) && !x.is_float())) return b.cast(x, to);
  if (!x.is_constant() || to == DType::boolean) return refuse("only integers can be reinterpreted at run time");
  return b.constant(Tensor::copy_of(to, x.constant().shape(), x.constant().bytes()));
}

Outcome import_pow(Builder& b, const Node& n) {
  const Value base = n.input(0);
  const Value exponent = n.input(1);
  const double fixed = known_scalar(exponent).value_or(-1);
  const bool is_whole = !exponent.is_float() || (fixed >= 0 && fixed < 64 && fixed == std::floor(fixed));
  if (base.is_float() || is_whole) return b.binary(BinaryFn::pow, base, b.cast(exponent, base.dtype()));
  return b.cast(b.binary(BinaryFn::pow, b.cast(base, DType::float64), b.cast(exponent, DType::float64)), base.dtype());
}

Outcome import_mod(Builder& b, const Node& n) {
  return b.binary(n.attributes.flag("fmod") ? BinaryFn::trunc_mod : BinaryFn::floor_mod, n.input(0), n.input(1));
}

Outcome import_bit_shift(Builder& b, const Node& n) {
  const bool left = choice(n, "direction", {"LEFT", "RIGHT"}) == 0;
  return b.binary(left ? BinaryFn::shift_left : BinaryFn::shift_right, n.input(0), n.input(1));
}

Outcome import_prelu(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value slope = n.input(1);
  const bool is_per_channel = n.version < 7 && slope.rank() == 1 && x.rank() > 1;
  return b.binary(BinaryFn::prelu, x, is_per_channel ? b.along_axis(slope, 1, x.rank()) : slope);
}

Outcome import_where(Builder& b, const Node& n) { return b.select(n.input(0), n.input(1), n.input(2)); }

Outcome import_clip(Builder& b, const Node& n) {
  Value x = n.input(0);
  const Value low = given_input(n, 1);
  const Value high = given_input(n, 2);
  const std::optional<double> least = low ? known_scalar(low) : n.attributes.number("min", -kInfinity);
  const std::optional<double> most = high ? known_scalar(high) : n.attributes.number("max", kInfinity);
  if (x.is_float() && least && most) {
    // Exporters write the largest float to mean that there is no bound.
    constexpr double kLargest = std::numeric_limits<float>::max();
    const bool is_single = x.dtype() == DType::float32;
    return b.clip(x, is_single && *least == -kLargest ? -kInfinity : std::min(*least, *most),
                  is_single && *most == kLargest ? kInfinity : *most);
  }
  if (low) x = b.maximum(x, b.reshape(low, {}));
  return high ? b.minimum(x, b.reshape(high, {})) : x;
}

Outcome import_is_inf(Builder& b, const Node& n) {
  return is_infinite(b, n.input(0), n.attributes.flag("detect_positive", true),
                     n.attributes.flag("detect_negative", true));
}

Outcome import_reciprocal(Builder& b, const Node& n) { return b.divide(1, n.input(0)); }

Outcome import_log1p(Builder& b, const Node& n) { return log_one_plus(b, n.input(0)); }

Outcome import_expm1(Builder& b, const Node& n) { return exp_minus_one(b, n.input(0)); }

// Activations that are ops of their own, and that recurrent and fused ops also name in their attributes.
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
    {"Softsign", 0, 0, 0, [](Builder& b, Value x, double, double) { return softsign(b, x); }},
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

Outcome import_activation(Builder& b, const Node& n) {
  const Activation& known = activation_named(n.type);
  return known.apply(b, n.input(0), n.attributes.number("alpha", known.alpha), n.attributes.number("beta", known.beta));
}

Outcome import_selu(Builder& b, const Node& n) {
  const Value elu = unary_with(b, UnaryFn::elu, n.input(0), n.attributes.number("alpha", kSeluAlpha));
  return scaled(b, elu, n.attributes.number("gamma", kSeluScale));
}

Outcome import_celu(Builder& b, const Node& n) {
  const double alpha = n.attributes.number("alpha", 1);
  require(alpha != 0, "alpha is 0");
  const Value x = widened(b, n.input(0));
  if (alpha > 0) {
    return b.cast(scaled(b, unary_with(b, UnaryFn::elu, scaled(b, x, 1 / alpha), 1), alpha), n.input(0).dtype());
  }
  const Value below = b.times(b.minus(b.unary(UnaryFn::exp, b.divide(x, alpha)), 1), alpha);
  return b.cast(b.select(b.less(x, 0), below, x), n.input(0).dtype());
}

Outcome import_shrink(Builder& b, const Node& n) {
  const Value x = n.input(0).is_float() ? n.input(0) : b.cast(n.input(0), DType::float64);
  const double lambda = n.attributes.number("lambd", 0.5);
  const double bias = n.attributes.number("bias", 0);
  const Value above = b.select(b.less(lambda, x), b.minus(x, bias), 0);
  return b.cast(b.select(b.less(x, -lambda), b.plus(x, bias), above), n.input(0).dtype());
}

Value swish(Builder& b, Value x, double alpha) {
  return alpha == 1 ? b.unary(UnaryFn::silu, x) : b.times(x, b.unary(UnaryFn::sigmoid, b.times(x, alpha)));
}

// With a second input, as SwiGLU and GeGLU have, the activation is a gate on it.
Value gated(Builder& b, const Node& n, Value gate) { return n.inputs.size() > 1 ? b.times(gate, n.input(1)) : gate; }

Outcome import_swish(Builder& b, const Node& n) {
  return gated(b, n, swish(b, n.input(0), n.attributes.number("alpha", 1)));
}

Outcome import_quick_gelu(Builder& b, const Node& n) {
  return swish(b, n.input(0), n.attributes.number("alpha", 1.702));
}

Outcome import_gelu(Builder& b, const Node& n) {
  const bool is_exact = choice(n, "approximate", {"none", "tanh"}) == 0;
  return gated(b, n, b.unary(is_exact ? UnaryFn::gelu : UnaryFn::gelu_tanh, n.input(0)));
}

template <UnaryFn Fn>
Outcome import_biased(Builder& b, const Node& n) {
  return b.unary(Fn, n.optional_input(1) ? b.plus(n.input(0), n.input(1)) : n.input(0));
}

Outcome import_image_scaler(Builder& b, const Node& n) {
  const Value x = scaled(b, n.input(0), n.attributes.number("scale", 1));
  const Value bias = b.cast(b.constant(Tensor::of_floats(n.attributes.numbers("bias", {0}))), x.dtype());
  return b.plus(x, b.along_axis(bias, 1, x.rank()));
}

}  // namespace

Value activation(Builder& b, std::string_view name, Value x, const Floats& parameters) {
  const Activation& known = activation_named(name);
  return known.apply(b, x, parameters.empty() ? known.alpha : parameters[0],
                     parameters.size() < 2 ? known.beta : parameters[1]);
}

size_t parameter_count(std::string_view activation_name) { return activation_named(activation_name).parameters; }

CheckedConverters elementwise_ops() {
  return {
      {"Abs", import_unary<UnaryFn::abs>},
      {"Acos", import_unary<UnaryFn::acos>},
      {"Acosh", import_unary<UnaryFn::acosh>},
      {"Add", import_binary<BinaryFn::add>},
      {"Affine", import_activation, "alpha beta"},
      {"And", import_binary<BinaryFn::logical_and>},
      {"Asin", import_unary<UnaryFn::asin>},
      {"Asinh", import_unary<UnaryFn::asinh>},
      {"Atan", import_unary<UnaryFn::atan>},
      {"Atanh", import_unary<UnaryFn::atanh>},
      {"BitCast", import_bit_cast, "to"},
      {"BitShift", import_bit_shift, "direction"},
      {"BitwiseAnd", import_binary<BinaryFn::bit_and>},
      {"BitwiseNot", import_unary<UnaryFn::bit_not>},
      {"BitwiseOr", import_binary<BinaryFn::bit_or>},
      {"BitwiseXor", import_binary<BinaryFn::bit_xor>},
      {"Cast", import_cast, "to saturate round_mode"},  // the last two apply only to float8
      {"CastLike", import_cast_like, "saturate round_mode"},
      {"Ceil", import_unary<UnaryFn::ceil>},
      {"Celu", import_celu, "alpha"},
      {"Clip", import_clip, "min max"},
      {"Cos", import_unary<UnaryFn::cos>},
      {"Cosh", import_unary<UnaryFn::cosh>},
      {"Div", import_binary<BinaryFn::div>},
      {"Dropout", import_dropout, "ratio seed"},
      {"Elu", import_activation, "alpha"},
      {"Equal", import_binary<BinaryFn::equal>},
      {"Erf", import_unary<UnaryFn::erf>},
      {"Exp", import_unary<UnaryFn::exp>},
      {"Expm1", import_expm1},
      {"Floor", import_unary<UnaryFn::floor>},
      {"GeGLU", import_gelu, "approximate"},
      {"Gelu", import_gelu, "approximate"},
      {"Greater", import_swapped<BinaryFn::less>},
      {"GreaterOrEqual", import_swapped<BinaryFn::less_equal>},
      {"HardSigmoid", import_activation, "alpha beta"},
      {"HardSwish", import_unary<UnaryFn::hard_swish>},
      {"Identity", import_identity},
      {"ImageScaler", import_image_scaler, "bias scale"},
      {"IsInf", import_is_inf, "detect_negative detect_positive"},
      {"IsNaN", import_unary<UnaryFn::is_nan>},
      {"LeakyRelu", import_activation, "alpha"},
      {"Less", import_binary<BinaryFn::less>},
      {"LessOrEqual", import_binary<BinaryFn::less_equal>},
      {"Log", import_unary<UnaryFn::log>},
      {"Log1p", import_log1p},
      {"Max", import_variadic<BinaryFn::max>},
      {"Mean", import_mean},
      {"Min", import_variadic<BinaryFn::min>},
      {"Mish", import_unary<UnaryFn::mish>},
      {"Mod", import_mod, "fmod"},
      {"Mul", import_binary<BinaryFn::mul>},
      {"Neg", import_unary<UnaryFn::neg>},
      {"Not", import_unary<UnaryFn::logical_not>},
      {"Or", import_binary<BinaryFn::logical_or>},
      {"PRelu", import_prelu},
      {"Pow", import_pow},
      {"Reciprocal", import_reciprocal},
      {"Relu", import_activation},
      {"Round", import_unary<UnaryFn::round>},
      {"ScaledTanh", import_activation, "alpha beta"},
      {"Selu", import_selu, "alpha gamma"},
      {"Shrink", import_shrink, "bias lambd"},
      {"Sigmoid", import_activation},
      {"Sign", import_unary<UnaryFn::sign>},
      {"Sin", import_unary<UnaryFn::sin>},
      {"Sinh", import_unary<UnaryFn::sinh>},
      {"Softplus", import_activation},
      {"Softsign", import_activation},
      {"Sqrt", import_unary<UnaryFn::sqrt>},
      {"Sub", import_binary<BinaryFn::sub>},
      {"Sum", import_variadic<BinaryFn::add>},
      {"SwiGLU", import_swish, "alpha"},
      {"Swish", import_swish, "alpha"},
      {"Tan", import_unary<UnaryFn::tan>},
      {"Tanh", import_activation},
      {"ThresholdedRelu", import_activation, "alpha"},
      {"Where", import_where},
      {"Xor", import_binary<BinaryFn::logical_xor>},
      {"com.microsoft:BiasGelu", import_biased<UnaryFn::gelu>},
      {"com.microsoft:FastGelu", import_biased<UnaryFn::gelu_tanh>},
      {"com.microsoft:Gelu", import_unary<UnaryFn::gelu>},
      {"com.microsoft:QuickGelu", import_quick_gelu, "alpha"},
  };
}

}  // namespace opfit::onnx::importing
