#include "legalize/rewrites/parts.h"

namespace opfit {
namespace {

Outcome normalize_as_arithmetic(Builder& b, const Normalize& op, const Node& n) {
  if (is_quantized(n)) return Outcome::no_match();
  const Value x = n.input(0);
  if (op.norm == Norm::l2) {
    const Value squares = b.reduce(ReduceFn::sum, b.times(x, x), op.axes);
    return b.times(x, b.unary(UnaryFn::rsqrt, b.maximum(squares, op.epsilon)));
  }
  const Value centred = b.minus(x, b.reduce(ReduceFn::mean, x, op.axes));
  const Value variance = b.reduce(ReduceFn::mean, b.times(centred, centred), op.axes);
  return b.times(centred, b.unary(UnaryFn::rsqrt, b.plus(variance, op.epsilon)));
}

Outcome scale_before_softmax(Builder& b, const Softmax& op, const Node& n) {
  if (op.beta == 1 || is_quantized(n)) return Outcome::no_match();
  return b.add(Softmax{op.axis, op.log}, b.times(n.input(0), op.beta));
}

Outcome softmax_as_arithmetic(Builder& b, const Softmax& op, const Node& n) {
  if (op.beta != 1 || is_quantized(n)) return Outcome::no_match();
  const Value shifted = b.minus(n.input(0), b.reduce(ReduceFn::max, n.input(0), {op.axis}));
  const Value powers = b.unary(UnaryFn::exp, shifted);
  const Value sum = b.reduce(ReduceFn::sum, powers, {op.axis});
  return op.log ? b.minus(shifted, b.unary(UnaryFn::log, sum)) : b.divide(powers, sum);
}

Outcome logic_as_extremes(Builder& b, const Reduce& op, const Node& n) {
  if (n.input(0).dtype() != DType::boolean) return Outcome::no_match();
  const ReduceFn fn = op.fn == ReduceFn::any || op.fn == ReduceFn::max ? ReduceFn::max : ReduceFn::min;
  // "Above zero" is also right for an empty axis, whose extremes are the dtype's limits.
  return b.less(0.0, b.reduce(fn, b.cast(n.input(0), DType::int32), op.axes));
}

Outcome mean_as_sum(Builder& b, const Reduce& op, const Node& n) {
  if (op.fn != ReduceFn::mean || is_quantized(n) || is_narrow_integer(n.input(0))) return Outcome::no_match();
  const Value x = n.input(0);
  if (x.dtype() == DType::float16) return refuse("the sum could overflow float16");
  Dim count = 1;
  for (const int64_t axis : op.axes) count = count * x.shape()[axis];
  return b.divide(b.reduce(ReduceFn::sum, x, op.axes), b.cast(b.dim(count), x.dtype()));
}

// Multiplies one half of each axis by the other, until one cell is left.
Outcome product_by_halves(Builder& b, const Reduce& op, const Node& n) {
  if (op.fn != ReduceFn::prod || is_quantized(n)) return Outcome::no_match();
  Value x = n.input(0);
  for (const int64_t each : op.axes) {
    const int axis = static_cast<int>(each);
    if (!x.dim(axis).is_known() || x.dim(axis) == 0) return refuse("the size of axis {} is {}", axis, x.dim(axis));
    Values odd_cells;
    for (int64_t size = x.dim(axis).value(); size > 1; size /= 2) {
      if (size % 2 == 1) odd_cells.push_back(b.slice(x, axis, size - 1, 1));
      x = b.times(b.slice(x, axis, 0, size / 2), b.slice(x, axis, size / 2, size / 2));
    }
    for (const Value cell : odd_cells) x = b.times(x, cell);
  }
  return x;
}

Outcome smallest_as_largest(Builder& b, const TopK& op, const Node& n) {
  if (op.largest || is_quantized(n)) return Outcome::no_match();
  const UnaryFn flip = n.input(0).is_float() ? UnaryFn::neg : UnaryFn::bit_not;  // bit_not cannot overflow
  const Values found = b.add_all(TopK{op.axis, op.k, true, op.index}, {b.unary(flip, n.input(0))});
  return Values{b.unary(flip, found[0]), found[1]};
}

// After step k each cell holds the sum of the 2^k cells that end at it.
Outcome cumsum_by_doubling(Builder& b, const CumSum& op, const Node& n) {
  if (is_quantized(n)) return Outcome::no_match();
  Value x = n.input(0);
  const int64_t size = x.dim(op.axis).value();
  const auto shifted = [&](Value y, int64_t distance) {
    Shape before(y.rank(), 0);
    Shape after = before;
    before[op.axis] = op.reverse ? -distance : distance;
    after[op.axis] = -before[op.axis];
    return b.pad(y, before, after);
  };
  if (op.exclusive && size > 0) x = shifted(x, 1);
  for (int64_t distance = 1; distance < size; distance *= 2) x = b.plus(x, shifted(x, distance));
  return x;
}

}  // namespace

Rewrites reduction_rewrites() {
  return {
      rewrite<Normalize, normalize_as_arithmetic>("normalize-as-arithmetic", Fidelity::up_to_rounding),
      rewrite<Softmax, scale_before_softmax>("scale-before-softmax", Fidelity::up_to_rounding),
      rewrite<Softmax, softmax_as_arithmetic>("softmax-as-arithmetic", Fidelity::up_to_rounding),
      rewrite<Reduce, logic_as_extremes>("logic-as-extremes", Fidelity::bit_exact),
      rewrite<Reduce, mean_as_sum>("mean-as-sum", Fidelity::up_to_rounding),
      rewrite<Reduce, product_by_halves>("product-by-halves", Fidelity::up_to_rounding),
      rewrite<TopK, smallest_as_largest>("smallest-as-largest", Fidelity::bit_exact),
      rewrite<CumSum, cumsum_by_doubling>("cumsum-by-doubling", Fidelity::up_to_rounding),
  };
}

}  // namespace opfit
