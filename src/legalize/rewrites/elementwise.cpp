#include <algorithm>
#include <cmath>
#include <numbers>

#include "legalize/rewrites/parts.h"

// Elementwise functions in terms of simpler ones.
namespace opfit {
namespace {

using U = UnaryFn;
using B = BinaryFn;

// Abramowitz and Stegun, 7.1.26. It is off by at most 1.5e-7, about one float32 step at 1.
Value erf_by_series(Builder& b, Value x) {
  const Value t = b.divide(1, b.plus(b.times(b.unary(U::abs, x), 0.3275911), 1));
  Value series = b.times(t, 1.061405429);
  for (const double coefficient : {-1.453152027, 1.421413741, -0.284496736, 0.254829592}) {
    series = b.times(b.plus(series, coefficient), t);
  }
  const Value magnitude = b.minus(1, b.times(series, b.unary(U::exp, b.unary(U::neg, b.times(x, x)))));
  return b.times(magnitude, b.unary(U::sign, x));
}

Value round_to_even(Builder& b, Value x) {
  const Value down = b.unary(U::floor, x);
  const Value rest = b.minus(x, down);
  const Value odd = b.minus(down, b.times(b.unary(U::floor, b.times(down, 0.5)), 2));
  return b.plus(down, b.select(b.equal(rest, 0.5), odd, b.cast(b.less(0.5, rest), x.dtype())));
}

Outcome trigonometry(Builder& b, UnaryFn fn, Value x) {
  const auto of = [&](U other, Value y) { return b.unary(other, y); };
  const auto cosine = [&] { return of(U::sqrt, b.times(b.minus(1, x), b.plus(x, 1))); };
  switch (fn) {
    case U::tan:
      return b.divide(of(U::sin, x), of(U::cos, x));
    case U::atan:
      return b.binary(B::atan2, x, b.full(x.shape(), 1, x.dtype()));
    case U::asin:
      return b.binary(B::atan2, x, cosine());
    case U::acos:
      return b.binary(B::atan2, cosine(), x);
    case U::cosh:
      return b.times(b.plus(of(U::exp, x), of(U::exp, of(U::neg, x))), 0.5);
    case U::sinh:  // a difference of exponentials would cancel near zero
      return b.times(of(U::tanh, x), of(U::cosh, x));
    case U::asinh:
      return b.times(of(U::sign, x), of(U::log, b.plus(of(U::abs, x), of(U::sqrt, b.plus(b.times(x, x), 1)))));
    case U::acosh:
      return of(U::log, b.plus(x, b.times(of(U::sqrt, b.minus(x, 1)), of(U::sqrt, b.plus(x, 1)))));
    case U::atanh:
      return b.times(of(U::log, b.divide(b.plus(x, 1), b.minus(1, x))), 0.5);
    default:
      return Outcome::no_match();
  }
}

Outcome activation(Builder& b, const Unary& op, Value x) {
  const auto of = [&](U fn, Value y) { return b.unary(fn, y); };
  const auto gated = [&](Value bipolar) { return b.times(x, b.plus(b.times(bipolar, 0.5), 0.5)); };
  switch (op.fn) {
    case U::silu:
      return b.times(x, of(U::sigmoid, x));
    case U::softplus:
      return b.plus(b.relu(x), of(U::log, b.plus(of(U::exp, of(U::neg, of(U::abs, x))), 1)));
    case U::mish: {  // tanh(softplus(x)) is (1 - s^2) / (1 + s^2), with s = sigmoid(-x)
      const Value s = of(U::sigmoid, of(U::neg, x));
      const Value square = b.times(s, s);
      return b.times(x, b.divide(b.minus(1, square), b.plus(square, 1)));
    }
    case U::gelu:
      return gated(of(U::erf, b.times(x, 1 / std::numbers::sqrt2)));
    case U::gelu_tanh: {
      const double root = std::sqrt(2 / std::numbers::pi);
      return gated(of(U::tanh, b.times(x, b.plus(b.times(b.times(x, x), 0.044715 * root), root))));
    }
    case U::hard_swish:
      return b.times(x, b.times(b.clip(b.plus(x, 3), 0, 6), 1.0 / 6));
    case U::hard_sigmoid:
      return b.clip(b.plus(b.times(x, op.alpha), op.beta), 0, 1);
    case U::elu:
      return b.plus(b.relu(x), b.times(b.minus(of(U::exp, b.minimum(x, 0)), 1), op.alpha));
    case U::leaky_relu:
      return b.binary(op.alpha <= 1 ? B::max : B::min, x, b.times(x, op.alpha));
    case U::erf:
      return erf_by_series(b, x);
    default:
      return trigonometry(b, op.fn, x);
  }
}

Outcome expand_function(Builder& b, const Unary& op, const Node& n) {
  if (is_quantized(n)) return Outcome::no_match();
  const Value x = n.input(0);
  switch (op.fn) {
    case U::neg:
      return is_signed(x.dtype()) ? b.times(x, -1) : b.minus(0.0, x);
    case U::abs:
      return is_signed(x.dtype()) ? b.maximum(x, b.unary(U::neg, x)) : x;
    case U::sign:
      return b.minus(b.cast(b.less(0.0, x), x.dtype()), b.cast(b.less(x, 0.0), x.dtype()));
    case U::ceil:
      return b.unary(U::neg, b.unary(U::floor, b.unary(U::neg, x)));
    case U::round:
      return round_to_even(b, x);
    case U::rsqrt:
      return b.divide(1, b.unary(U::sqrt, x));
    case U::is_nan:
      return b.binary(B::not_equal, x, x);
    case U::logical_not:
      return b.equal(b.cast(x, DType::int32), 0.0);
    case U::bit_not:
      return b.minus(b.constant(Tensor::of_ints({-1}, x.dtype()).reshaped({})), x);
    default:
      return activation(b, op, x);
  }
}

Value either(Builder& b, Value p, Value q) { return b.binary(B::logical_or, p, q); }

// 1 where a remainder is not zero and its sign is not that of `other`.
Value signs_differ(Builder& b, Value remainder, Value other) {
  const Value opposite = b.binary(B::logical_xor, b.less(remainder, 0.0), b.less(other, 0.0));
  return b.binary(B::logical_and, opposite, b.binary(B::not_equal, remainder, 0.0));
}

Outcome division(Builder& b, BinaryFn fn, Value x, Value y) {
  switch (fn) {
    case B::floor_div:
      return b.floor_of_quotient(x, y);
    case B::div:
      if (x.is_float()) return Outcome::no_match();
      return b.binary(B::floor_div, b.minus(x, b.binary(B::trunc_mod, x, y)), y);
    case B::floor_mod: {
      const Value remainder = b.binary(B::trunc_mod, x, y);
      return b.select(signs_differ(b, remainder, y), b.plus(remainder, y), remainder);
    }
    case B::trunc_mod: {
      if (!is_signed(x.dtype())) return b.binary(B::floor_mod, x, y);
      if (!x.is_float()) {  // the lowest integer has no absolute value
        const Value remainder = b.binary(B::floor_mod, x, y);
        return b.select(signs_differ(b, remainder, x), b.minus(remainder, y), remainder);
      }
      const Value remainder = b.binary(B::floor_mod, b.unary(U::abs, x), b.unary(U::abs, y));
      return b.select(b.less(x, 0.0), b.unary(U::neg, remainder), remainder);
    }
    default:
      return Outcome::no_match();
  }
}

Value atan2_by_quadrant(Builder& b, Value y, Value x) {
  const auto has_minus = [&](Value v) { return b.less(b.plus(v, b.divide(b.like(v, 1), v)), 0.0); };  // true for -0 too
  const Value half_turn = b.select(has_minus(y), b.like(y, -std::numbers::pi), std::numbers::pi);
  const Value at_origin = b.binary(B::logical_and, b.equal(x, 0.0), b.equal(y, 0.0));
  const Value angle = b.unary(U::atan, b.divide(y, b.select(at_origin, 1, x)));
  return b.select(has_minus(x), b.plus(angle, half_turn), angle);
}

Outcome expand_operator(Builder& b, const Binary& op, const Node& n) {
  if (is_quantized(n)) return Outcome::no_match();
  const Value x = n.input(0);
  const Value y = n.input(1);
  switch (op.fn) {
    case B::squared_difference: {
      const Value difference = b.minus(x, y);
      return b.times(difference, difference);
    }
    case B::prelu:
      return b.plus(b.maximum(x, 0.0), b.times(b.minimum(x, 0.0), y));
    case B::min:
      return b.select(b.less(y, x), y, x);
    case B::max:
      return b.select(b.less(x, y), y, x);
    case B::atan2:
      return atan2_by_quadrant(b, x, y);
    case B::not_equal:
      return b.unary(U::logical_not, b.equal(x, y));
    case B::less_equal:
      return either(b, b.less(x, y), b.equal(x, y));
    case B::logical_xor:
      return b.binary(B::logical_and, either(b, x, y), b.unary(U::logical_not, b.binary(B::logical_and, x, y)));
    default:
      return division(b, op.fn, x, y);
  }
}

Outcome remainder_by_division(Builder& b, const Binary& op, const Node& n) {
  if ((op.fn != B::trunc_mod && op.fn != B::floor_mod) || n.input(0).is_float() || is_quantized(n)) {
    return Outcome::no_match();
  }
  const Value quotient = b.binary(op.fn == B::trunc_mod ? B::div : B::floor_div, n.input(0), n.input(1));
  return b.minus(n.input(0), b.times(quotient, n.input(1)));
}

// With a positive divisor, a quotient that was rounded towards zero is one too high where the remainder is negative.
Outcome floor_by_truncating(Builder& b, const Binary& op, const Node& n) {
  const Value x = n.input(0);
  const Value y = n.input(1);
  const bool is_positive = y.is_constant() && !y.is_float() && !is_quantized(n) &&
                           std::ranges::all_of(y.constant().ints(), [](int64_t each) { return each > 0; });
  if ((op.fn != B::floor_div && op.fn != B::floor_mod) || !is_positive) return Outcome::no_match();
  const Value quotient = b.divide(x, y);
  const Value remainder = b.minus(x, b.times(quotient, y));
  const Value is_negative = b.less(remainder, 0.0);
  if (op.fn == B::floor_div) return b.select(is_negative, b.minus(quotient, 1), quotient);
  return b.select(is_negative, b.plus(remainder, y), remainder);
}

// A division that rounds towards zero is symmetric: x / c = -(x / -c). This is for a compiler that turns a division by
// a power of two into a shift, which rounds down.
Outcome divide_by_negative(Builder& b, const Binary& op, const Node& n) {
  const Value x = n.input(0);
  const Value y = n.input(1);
  if (op.fn != B::div || x.is_float() || lowest(x.dtype()) == 0 || is_quantized(n) || !y.is_constant()) {
    return Outcome::no_match();
  }
  // The lowest integer over -1 would overflow.
  if (std::ranges::any_of(y.constant().ints(), [](int64_t each) { return each < 2; })) return Outcome::no_match();
  return b.minus(b.like(x, 0), b.divide(x, b.unary(U::neg, y)));
}

Outcome power_as_products(Builder& b, const Binary& op, const Node& n) {
  constexpr double kHighest = 16;
  if (op.fn != B::pow || is_quantized(n) || n.input(0).shape() != n.output().shape()) return Outcome::no_match();
  const std::optional<double> exponent = known_scalar(n.input(1));
  if (!exponent) return refuse("the exponent is not one constant");
  if (*exponent == 0.5) return b.unary(U::sqrt, n.input(0));
  if (*exponent < 1 || *exponent > kHighest || *exponent != std::floor(*exponent)) {
    return refuse("the exponent is {}, not a whole number from 1 to {}", *exponent, kHighest);
  }
  Value result;
  Value power = n.input(0);
  for (auto bits = static_cast<int>(*exponent); bits > 0; bits >>= 1, power = b.times(power, power)) {
    if ((bits & 1) != 0) result = result ? b.times(result, power) : power;
  }
  return result;
}

Outcome broadcast_operands(Builder& b, const Node& n) {
  if (!n.as<Binary>() && !n.as<Select>()) return Outcome::no_match();
  Values inputs;
  for (const Value x : n.inputs) inputs.push_back(b.add(Broadcast{n.output().shape()}, x));
  if (inputs == n.inputs) return Outcome::no_match();
  return b.add(n.op, inputs, n.result_encoding());
}

Outcome clip_as_max_and_min(Builder& b, const Clip& op, const Node& n) {
  Value x = n.input(0);
  if (x.encoding() != n.output().encoding()) return Outcome::no_match();
  if (op.low > -kInfinity) x = b.maximum(x, stored_like(b, x, op.low));
  if (op.high < kInfinity) x = b.minimum(x, stored_like(b, x, op.high));
  return x;
}

}  // namespace

Rewrites elementwise_rewrites() {
  return {
      {"broadcast-operands", Fidelity::bit_exact, nullptr, broadcast_operands},
      rewrite<Unary, expand_function>("expand-function", Fidelity::up_to_rounding),
      rewrite<Binary, remainder_by_division>("remainder-by-division", Fidelity::bit_exact),
      rewrite<Binary, floor_by_truncating>("floor-by-truncating", Fidelity::bit_exact),
      rewrite<Binary, divide_by_negative>("divide-by-negative", Fidelity::bit_exact),
      rewrite<Binary, expand_operator>("expand-operator", Fidelity::up_to_rounding),
      rewrite<Binary, power_as_products>("power-as-products", Fidelity::up_to_rounding),
      rewrite<Clip, clip_as_max_and_min>("clip-as-max-and-min", Fidelity::bit_exact),
  };
}

}  // namespace opfit
