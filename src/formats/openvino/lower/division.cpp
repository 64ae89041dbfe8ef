#include "formats/openvino/lower/division.h"

#include <algorithm>

#include "formats/openvino/gaps.h"
#include "formats/openvino/lower/patterns.h"

// The CPU device adds and multiplies integers exactly, but divides them in float32.
namespace opfit::openvino {
namespace {

// Whether the integers in `x` can be assumed to stay below 2^24, where float32 is exact. That is assumed of sizes,
// positions and values computed from them, and of sums of narrow integers but not their products. `budget` limits how
// many nodes are visited.
bool fits_in_float(Value x, int& budget, bool is_factor = false) {
  if (byte_size(x.dtype()) <= 2 && !x.is_float() && !x.is_constant()) return !is_factor || x.dtype() == DType::boolean;
  if (x.is_constant()) {
    const Ints values = x.constant().ints();
    return std::all_of(values.begin(), values.end(),
                       [](int64_t value) { return value > -(1 << 24) && value < 1 << 24; });
  }
  if (x.made_by<Dims>() || x.made_by<ShapeOf>() || x.made_by<Iota>() || x.made_by<ArgReduce>()) return true;
  const Node* producer = x.producer();
  if (x.made_by<TopK>()) return x == producer->output(1);
  if (--budget < 0 || !producer || !producer->is_core()) return false;
  const auto* binary = x.made_by<Binary>();
  const bool follows_inputs = producer->op.traits().category == OpCategory::movement || x.made_by<Cast>() ||
                              x.made_by<Select>() ||
                              (binary && binary->fn != BinaryFn::pow && binary->fn != BinaryFn::shift_left);
  is_factor = is_factor || (binary && binary->fn == BinaryFn::mul);
  return follows_inputs &&
         std::ranges::all_of(producer->inputs, [&](Value input) { return fits_in_float(input, budget, is_factor); });
}

Value directly(Lowering& b, BinaryFn fn, Value top, Value bottom, const Type& result) {
  if (fn == BinaryFn::floor_mod) return emit_broadcasting(b, {"FloorMod"}, {top, bottom}, result);
  if (fn == BinaryFn::trunc_mod) return emit_broadcasting(b, {"Mod", 2}, {top, bottom}, result);
  const bool floors = fn == BinaryFn::floor_div;
  // On sizes, a flooring Divide may round toward zero instead. Subtracting the remainder first leaves nothing to round.
  if (floors && !top.is_float()) top = b.minus(top, directly(b, BinaryFn::floor_mod, top, bottom, result));
  const Value quotient = emit_broadcasting(b, {"Divide"}, {top, bottom}, result, {{"m_pythondiv", top.is_float()}});
  return floors && top.is_float() ? b.unary(UnaryFn::floor, quotient) : quotient;
}

Value sign_of(Lowering& b, Value x) { return b.cast(b.unary(UnaryFn::sign, b.cast(x, DType::float32)), x.dtype()); }

// Exact division from float32 estimates. Both operands are negative or zero, because the lowest integer has no positive
// counterpart. Each estimate errs on the low side and gains 19 bits; after the last, the quotient is at most 1 too
// small.
Value long_division(Lowering& b, Value top, Value bottom) {
  const Value inverse = b.divide(1 - 0x1p-20, b.cast(bottom, DType::float32));
  const auto estimate = [&](Value rest) {
    return b.cast(b.unary(UnaryFn::floor, b.times(b.cast(rest, DType::float32), inverse)), top.dtype());
  };
  Value quotient = estimate(top);
  const auto rest = [&] { return b.minus(top, b.times(quotient, bottom)); };
  for (int more = top.dtype() == DType::int64 ? 3 : 1; more > 0; --more) quotient = b.plus(quotient, estimate(rest()));
  return b.plus(quotient, b.cast(b.less(b.minus(rest(), b.plus(bottom, 1)), 0), top.dtype()));
}

Value exactly(Lowering& b, BinaryFn fn, Value top, Value bottom) {
  const Value top_sign = sign_of(b, top);
  const Value bottom_sign = sign_of(b, bottom);
  const auto below_zero = [&](Value x, Value sign) { return b.times(x, b.times(sign, -1)); };
  const Value size = long_division(b, below_zero(top, top_sign), below_zero(bottom, bottom_sign));
  Value quotient = b.times(size, b.times(top_sign, bottom_sign));
  if (fn == BinaryFn::floor_div || fn == BinaryFn::floor_mod) {
    const Value rest = b.minus(top, b.times(quotient, bottom));
    quotient = b.minus(quotient, b.cast(b.less(b.times(rest, bottom_sign), 0), top.dtype()));
  }
  return fn == BinaryFn::div || fn == BinaryFn::floor_div ? quotient : b.minus(top, b.times(quotient, bottom));
}

}  // namespace

Value divide(Lowering& b, BinaryFn fn, Value top, Value bottom, const Type& result) {
  if (top.is_float() || !b.options().has_gap(gap::kIntegerDivision)) return directly(b, fn, top, bottom, result);
  if (byte_size(top.dtype()) == 1) {  // an 8-bit quotient would be rounded, so divide in int32
    const Value wide =
        directly(b, fn, b.cast(top, DType::int32), b.cast(bottom, DType::int32), result.with_dtype(DType::int32));
    return b.cast(wide, top.dtype());
  }
  int budget = 200;
  if (fits_in_float(top, budget) && fits_in_float(bottom, budget)) return directly(b, fn, top, bottom, result);
  const DType dtype = is_signed(top.dtype()) ? top.dtype() : DType::int64;
  return b.cast(exactly(b, fn, b.cast(top, dtype), b.cast(bottom, dtype)), top.dtype());
}

}  // namespace opfit::openvino
