#include "formats/openvino/lower/division.h"

#include <algorithm>

#include "formats/openvino/lower/spellings.h"

// The CPU device adds and multiplies integers exactly, but divides them in float32.
namespace opfit::openvino {
namespace {

// Sizes, positions and what is worked out from them are taken to stay below 2^24. `budget` bounds the search.
bool fits_in_float(Value x, int& budget) {
  if (byte_size(x.kind()) <= 2 && !x.is_float()) return true;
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
  const bool follows_inputs = producer->op.traits().nature == Nature::movement || x.made_by<Cast>() ||
                              x.made_by<Select>() ||
                              (binary && binary->fn != BinaryFn::pow && binary->fn != BinaryFn::shift_left);
  return follows_inputs && std::all_of(producer->inputs.begin(), producer->inputs.end(),
                                       [&](Value input) { return fits_in_float(input, budget); });
}

Value directly(Lowering& b, BinaryFn fn, Value top, Value bottom, const Type& result) {
  if (fn == BinaryFn::floor_mod) return emit_broadcasting(b, {"FloorMod"}, {top, bottom}, result);
  if (fn == BinaryFn::trunc_mod) return emit_broadcasting(b, {"Mod", 2}, {top, bottom}, result);
  const bool floors = fn == BinaryFn::floor_div;
  const Value quotient =
      emit_broadcasting(b, {"Divide"}, {top, bottom}, result, {{"m_pythondiv", floors || top.is_float()}});
  return floors && top.is_float() ? b.unary(UnaryFn::floor, quotient) : quotient;
}

Value sign_of(Lowering& b, Value x) { return b.cast(b.unary(UnaryFn::sign, b.cast(x, Kind::float32)), x.kind()); }

// Of numbers that are not negative. Each estimate errs on the low side, and after two at most 1 is missing.
Value long_division(Lowering& b, Value top, Value bottom) {
  const Value inverse = b.divide(1 - 0x1p-20, b.cast(bottom, Kind::float32));
  const auto estimate = [&](Value rest) {
    return b.cast(b.unary(UnaryFn::floor, b.times(b.cast(rest, Kind::float32), inverse)), top.kind());
  };
  Value quotient = estimate(top);
  quotient = b.plus(quotient, estimate(b.minus(top, b.times(quotient, bottom))));
  const Value excess = b.minus(b.minus(top, b.times(quotient, bottom)), bottom);
  return b.plus(quotient, b.cast(b.less_equal(0, excess), top.kind()));
}

}  // namespace

bool is_division(BinaryFn fn) {
  return fn == BinaryFn::div || fn == BinaryFn::floor_div || fn == BinaryFn::floor_mod || fn == BinaryFn::trunc_mod;
}

Value divide(Lowering& b, BinaryFn fn, Value top, Value bottom, const Type& result) {
  int budget = 200;
  if (top.is_float() || (fits_in_float(top, budget) && fits_in_float(bottom, budget))) {
    return directly(b, fn, top, bottom, result);
  }
  const Value top_sign = sign_of(b, top);
  const Value bottom_sign = sign_of(b, bottom);
  const Value sign = b.times(top_sign, bottom_sign);
  Value quotient = b.times(long_division(b, b.times(top, top_sign), b.times(bottom, bottom_sign)), sign);
  if (is_signed(top.kind()) && (fn == BinaryFn::floor_div || fn == BinaryFn::floor_mod)) {
    const Value rest = b.minus(top, b.times(quotient, bottom));
    quotient = b.minus(quotient, b.cast(b.less(b.times(rest, bottom_sign), 0), top.kind()));
  }
  return fn == BinaryFn::div || fn == BinaryFn::floor_div ? quotient : b.minus(top, b.times(quotient, bottom));
}

}  // namespace opfit::openvino
