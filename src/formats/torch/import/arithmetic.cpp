#include <cmath>
#include <numbers>

#include "formats/common/arrays.h"
#include "formats/common/formulas.h"
#include "formats/torch/import/call.h"

// Elementwise ops other than activations.
namespace opfit::torch {
namespace {

template <UnaryFn Fn>
Outcome import_unary(Builder& b, Call& c) {
  return b.unary(Fn, c.operand("self"));
}

template <UnaryFn Fn>
Outcome import_rounding(Builder& b, Call& c) {
  return c.self().is_float() ? b.unary(Fn, c.self()) : c.self();
}

Value truncated(Builder& b, Value x) {
  return x.is_float() ? b.select(b.less(x, 0), b.unary(UnaryFn::ceil, x), b.unary(UnaryFn::floor, x)) : x;
}

Outcome import_log1p(Builder& b, Call& c) { return log_one_plus(b, c.operand("self")); }

Outcome import_expm1(Builder& b, Call& c) { return exp_minus_one(b, c.operand("self")); }

Outcome import_logit(Builder& b, Call& c) {
  const Value x = c.has("eps") ? b.clip(c.operand("self"), c.number("eps"), 1 - c.number("eps")) : c.operand("self");
  return b.unary(UnaryFn::log, b.divide(x, b.minus(1, x)));
}

template <int Base>
Outcome import_logarithm(Builder& b, Call& c) {
  return b.divide(b.unary(UnaryFn::log, c.operand("self")), std::log(Base));
}

// PyTorch scales halves by a float32 number, which may lie beyond their range.
DType working_dtype(const Call& c) { return is_half(c.dtype()) && !c.is_operand("other") ? DType::float32 : c.dtype(); }

// On booleans, PyTorch's arithmetic and bitwise ops are logical ones.
template <BinaryFn Fn, BinaryFn OnBooleans = Fn>
Outcome import_binary(Builder& b, Call& c) {
  return b.binary(c.dtype() == DType::boolean ? OnBooleans : Fn, c.operand("self", working_dtype(c)),
                  c.operand("other", working_dtype(c)));
}

Value weighted(Builder& b, Call& c, Value x, std::string_view weight) {
  if (!c.has(weight)) return x;
  const Value factor = c.operand(weight);
  return known_scalar(factor) == 1.0 ? x : b.times(x, factor);
}

Outcome import_add(Builder& b, Call& c) {
  const BinaryFn fn = c.dtype() == DType::boolean ? BinaryFn::logical_or : BinaryFn::add;
  return b.binary(fn, c.operand("self"), weighted(b, c, c.operand("other"), "alpha"));
}

Outcome import_sub(Builder& b, Call& c) {
  return b.minus(c.operand("self"), weighted(b, c, c.operand("other"), "alpha"));
}

Outcome import_rsub(Builder& b, Call& c) {
  return b.minus(c.operand("other"), weighted(b, c, c.operand("self"), "alpha"));
}

Outcome import_div(Builder& b, Call& c) {
  const std::string mode = c.text("rounding_mode");
  if (mode == "floor") return import_binary<BinaryFn::floor_div>(b, c);
  if (!mode.empty() && mode != "trunc") return refuse("rounding_mode is \"{}\"; allowed are floor and trunc", mode);
  const Value quotient = b.divide(c.operand("self", working_dtype(c)), c.operand("other", working_dtype(c)));
  return mode.empty() ? quotient : truncated(b, quotient);
}

Outcome import_pow(Builder& b, Call& c) {
  const Value x = c.operand("self");
  const Value exponent = c.operand("exponent");
  const std::optional<double> known = exponent.rank() == 0 ? known_scalar(exponent) : std::nullopt;
  if (known == 1.0) return x;
  if (known == 2.0) return b.times(x, x);
  if (known == 0.5) return b.unary(UnaryFn::sqrt, x);
  if (known == -0.5) return b.unary(UnaryFn::rsqrt, x);
  return b.binary(BinaryFn::pow, x, exponent);
}

template <BinaryFn Fn>
Outcome import_add_combined(Builder& b, Call& c) {
  return b.plus(c.operand("self"), b.binary(Fn, weighted(b, c, c.operand("tensor1"), "value"), c.operand("tensor2")));
}

Outcome import_lerp(Builder& b, Call& c) {
  const Value start = c.operand("self");
  return b.plus(start, b.times(b.minus(c.operand("end"), start), c.operand("weight")));
}

Outcome import_clamp(Builder& b, Call& c) {
  Value x = c.operand("self");
  if (x.is_float() && !c.is_operand("min") && !c.is_operand("max")) {
    const double high = c.number("max", kInfinity);
    return b.clip(x, std::min(c.number("min", -kInfinity), high), high);
  }
  if (c.has("min")) x = b.maximum(x, c.operand("min"));
  return c.has("max") ? b.minimum(x, c.operand("max")) : x;
}

template <BinaryFn Fn, bool Swapped = false>
Outcome import_comparison(Builder& b, Call& c) {
  const DType common = c.common_dtype("self", "other");
  const DType dtype = common == DType::boolean ? DType::int32 : common;
  return b.binary(Fn, c.operand(Swapped ? "other" : "self", dtype), c.operand(Swapped ? "self" : "other", dtype));
}

template <BinaryFn Fn>
Outcome import_logical(Builder& b, Call& c) {
  return b.binary(Fn, c.operand("self", DType::boolean), c.operand("other", DType::boolean));
}

Outcome import_bitwise_not(Builder& b, Call& c) {
  return b.unary(c.dtype() == DType::boolean ? UnaryFn::logical_not : UnaryFn::bit_not, c.self());
}

Value as_float(Builder& b, Value x) { return x.is_float() ? x : b.cast(x, DType::float32); }

Outcome import_nan_to_num(Builder& b, Call& c) {
  const Value x = c.self();
  if (x.dtype() != DType::float32) return refuse("its input is {}; only float32 is allowed", x.dtype());
  constexpr double kLargest = std::numeric_limits<float>::max();
  Value y = b.select(b.unary(UnaryFn::is_nan, x), c.number("nan", 0), x);
  y = b.select(is_infinite(b, x, true, false), c.number("posinf", kLargest), y);
  return b.select(is_infinite(b, x, false, true), c.number("neginf", -kLargest), y);
}

Outcome import_where(Builder& b, Call& c) {
  return b.select(c.operand("condition", DType::boolean), c.operand("self"), c.operand("other"));
}

Outcome import_masked_fill(Builder& b, Call& c) {
  return b.select(c.operand("mask", DType::boolean), c.operand("value"), c.operand("self"));
}

Outcome import_to(Builder&, Call& c) {
  c.ignore({"other"});  // only lends its dtype
  return c.operand("self");
}

}  // namespace

Converters arithmetic_ops() {
  return {
      {"abs", import_unary<UnaryFn::abs>},
      {"acos", import_unary<UnaryFn::acos>},
      {"acosh", import_unary<UnaryFn::acosh>},
      {"asin", import_unary<UnaryFn::asin>},
      {"asinh", import_unary<UnaryFn::asinh>},
      {"atan", import_unary<UnaryFn::atan>},
      {"atanh", import_unary<UnaryFn::atanh>},
      {"cos", import_unary<UnaryFn::cos>},
      {"cosh", import_unary<UnaryFn::cosh>},
      {"erf", import_unary<UnaryFn::erf>},
      {"exp", import_unary<UnaryFn::exp>},
      {"log", import_unary<UnaryFn::log>},
      {"neg", import_unary<UnaryFn::neg>},
      {"rsqrt", import_unary<UnaryFn::rsqrt>},
      {"sign sgn", import_unary<UnaryFn::sign>},
      {"sin", import_unary<UnaryFn::sin>},
      {"sinh", import_unary<UnaryFn::sinh>},
      {"sqrt", import_unary<UnaryFn::sqrt>},
      {"tan", import_unary<UnaryFn::tan>},
      {"tanh", import_unary<UnaryFn::tanh>},
      {"ceil", import_rounding<UnaryFn::ceil>},
      {"floor", import_rounding<UnaryFn::floor>},
      {"round", import_rounding<UnaryFn::round>},
      {"trunc", [](Builder& b, Call& c) -> Outcome { return truncated(b, c.self()); }},
      {"exp2",
       [](Builder& b, Call& c) -> Outcome {
         return b.unary(UnaryFn::exp, b.times(c.operand("self"), std::numbers::ln2));
       }},

      {"logit", import_logit},
      {"expm1", import_expm1},
      {"log10", import_logarithm<10>},
      {"log1p", import_log1p},
      {"log2", import_logarithm<2>},
      {"reciprocal", [](Builder& b, Call& c) -> Outcome { return b.divide(1, c.operand("self")); }},
      {"square", [](Builder& b, Call& c) -> Outcome { return b.times(c.operand("self"), c.operand("self")); }},

      {"add", import_add},
      {"addcdiv", import_add_combined<BinaryFn::div>},
      {"addcmul", import_add_combined<BinaryFn::mul>},
      {"atan2", import_binary<BinaryFn::atan2>},
      {"clamp clamp_max clamp_min clip", import_clamp},
      {"div divide true_divide", import_div},
      {"floor_divide", import_binary<BinaryFn::floor_div>},
      {"fmod", import_binary<BinaryFn::trunc_mod>},
      {"lerp", import_lerp},
      {"maximum", import_binary<BinaryFn::max, BinaryFn::logical_or>},
      {"minimum", import_binary<BinaryFn::min, BinaryFn::logical_and>},
      {"mul multiply", import_binary<BinaryFn::mul, BinaryFn::logical_and>},
      {"pow", import_pow},
      {"remainder", import_binary<BinaryFn::floor_mod>},
      {"rsub", import_rsub},
      {"sub subtract", import_sub},

      {"eq", import_comparison<BinaryFn::equal>},
      {"ge greater_equal", import_comparison<BinaryFn::less_equal, true>},
      {"gt greater", import_comparison<BinaryFn::less, true>},
      {"le less_equal", import_comparison<BinaryFn::less_equal>},
      {"lt less", import_comparison<BinaryFn::less>},
      {"ne not_equal", import_comparison<BinaryFn::not_equal>},
      {"bitwise_and __and__", import_binary<BinaryFn::bit_and, BinaryFn::logical_and>},
      {"bitwise_or __or__", import_binary<BinaryFn::bit_or, BinaryFn::logical_or>},
      {"bitwise_xor __xor__", import_binary<BinaryFn::bit_xor, BinaryFn::logical_xor>},
      {"bitwise_not", import_bitwise_not},
      {"logical_and", import_logical<BinaryFn::logical_and>},
      {"logical_or", import_logical<BinaryFn::logical_or>},
      {"logical_xor", import_logical<BinaryFn::logical_xor>},
      {"logical_not",
       [](Builder& b, Call& c) -> Outcome { return b.unary(UnaryFn::logical_not, c.operand("self", DType::boolean)); }},
      {"isfinite",
       [](Builder& b, Call& c) -> Outcome { return b.less(b.unary(UnaryFn::abs, as_float(b, c.self())), kInfinity); }},
      {"isinf", [](Builder& b, Call& c) -> Outcome { return is_infinite(b, as_float(b, c.self()), true, true); }},
      {"isnan", [](Builder& b, Call& c) -> Outcome { return b.unary(UnaryFn::is_nan, as_float(b, c.self())); }},
      {"masked_fill", import_masked_fill},
      {"nan_to_num", import_nan_to_num},
      {"where", import_where},
      {"to _to_copy type_as", import_to},
  };
}

}  // namespace opfit::torch
