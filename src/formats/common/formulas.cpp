#include "formats/common/formulas.h"

#include <numbers>

namespace opfit {
namespace {

Value is_smaller_than(Builder& b, Value x, double bound) { return b.less(b.unary(UnaryFn::abs, x), bound); }

// Fast kernels of log and exp turn infinity and NaN into numbers.
Value keeping_infinity(Builder& b, Value result, Value x) { return b.select(b.less(x, kInfinity), result, x); }

}  // namespace

Value widened(Builder& b, Value x) { return x.is_half() ? b.cast(x, DType::float32) : x; }

Value both(Builder& b, Value first, Value second) {
  if (!first || !second) return first ? first : second;
  return b.binary(BinaryFn::logical_and, first, second);
}

Value softsign(Builder& b, Value x) { return b.divide(x, b.plus(b.unary(UnaryFn::abs, x), 1)); }

// Near 0 this is the series of 2 atanh(s) with s = x / (x + 2), up to where the plain formula is as precise. Kahan's
// correction would not survive: optimizers simplify its (x + 1) - 1 to x.
Value log_one_plus(Builder& b, Value x) {
  const Value wide = widened(b, x);
  const Value s = b.divide(wide, b.plus(wide, 2));
  const Value square = b.times(s, s);
  const Value series = b.times(s, b.plus(b.times(square, b.plus(b.times(square, 2.0 / 5), 2.0 / 3)), 2));
  const Value is_near_zero = is_smaller_than(b, wide, x.dtype() == DType::float64 ? 0.01 : 0.2);
  return b.cast(keeping_infinity(b, b.select(is_near_zero, series, b.unary(UnaryFn::log, b.plus(wide, 1))), wide),
                x.dtype());
}

// Near 0 this uses the series x / (exp(x) - 1) = 1 - x / 2 + x^2 / 12 - ..., up to where the plain formula is as
// precise.
Value exp_minus_one(Builder& b, Value x) {
  const Value wide = widened(b, x);
  const Value series = b.divide(wide, b.plus(b.times(wide, b.minus(b.times(wide, 1.0 / 12), 0.5)), 1));
  const Value is_near_zero = is_smaller_than(b, wide, x.dtype() == DType::float64 ? 0.003 : 0.125);
  const Value result = b.select(is_near_zero, series, b.minus(b.unary(UnaryFn::exp, wide), 1));
  return b.cast(keeping_infinity(b, result, wide), x.dtype());
}

// From 2 on this is Laplace's continued fraction, with its terms taken in pairs.
Value one_minus_erf(Builder& b, Value x) {
  constexpr int kTerms = 5;
  const Value wide = widened(b, x);
  const Value large = b.clip(wide, 2, 30);  // past 30 the result is 0 in any dtype
  const Value square = b.times(large, large);
  Value fraction = b.plus(square, 2 * kTerms + 0.5);
  for (int k = kTerms; k > 0; --k) fraction = b.minus(b.plus(square, 2 * k - 1.5), b.divide(k * (k - 0.5), fraction));
  const Value density = b.times(b.unary(UnaryFn::exp, b.times(square, -1)), std::numbers::inv_sqrtpi);
  const Value tail = b.times(density, b.divide(large, fraction));
  return b.cast(b.select(b.less(2.0, wide), tail, b.minus(1.0, b.unary(UnaryFn::erf, wide))), x.dtype());
}

}  // namespace opfit
