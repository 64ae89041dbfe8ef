#include <algorithm>

#include "legalize/rewrites/parts.h"

// Rewrites to the same op on another dtype.
namespace opfit {
namespace {

Outcome dequantize_around(Builder& b, const Node& n) {
  if (!is_portable(n) || !is_quantized(n)) return Outcome::no_match();
  return computed_as(b, n, [](Value x) { return x.is_quantized() ? DType::float32 : x.dtype(); });
}

Outcome compute_in_float32(Builder& b, const Node& n) {
  if (!is_portable(n) || is_quantized(n)) return Outcome::no_match();
  return computed_as(b, n,
                     [](Value x) { return x.is_float() && x.dtype() != DType::float64 ? DType::float32 : x.dtype(); });
}

bool needs_booleans(const Node& n) {
  if (const auto* op = n.as<Binary>()) return op->fn >= BinaryFn::logical_and && op->fn <= BinaryFn::logical_xor;
  return n.as<Reduce>() || n.as<Unary>();
}

// Casting the result back wraps it around, just as the narrow op would have.
Outcome widen_integers(Builder& b, const Node& n) {
  if (!is_portable(n) || is_quantized(n)) return Outcome::no_match();
  if (n.as<Select>() && n.output().dtype() == DType::boolean) {
    const Value chosen = b.select(n.input(0), b.cast(n.input(1), DType::int32), b.cast(n.input(2), DType::int32));
    return b.cast(chosen, DType::boolean);
  }
  if (!n.as<Select>() && !needs_booleans(n) && !n.inputs.empty() && n.input(0).dtype() == DType::boolean) {
    return computed_as(b, n, [](Value x) { return x.dtype() == DType::boolean ? DType::int32 : x.dtype(); });
  }
  return computed_as(b, n, [](Value x) {
    if (x.dtype() == DType::uint32) return DType::int64;
    return is_narrow_integer(x) ? DType::int32 : x.dtype();
  });
}

// The float that was cast to the integers `whole`, rounded towards zero; nothing if they have another origin.
Value truncated_float(Builder& b, Value whole) {
  if (!whole.made_by<Cast>() || !is_integer(whole.dtype())) return {};
  const Value x = whole.producer()->input(0);
  if (!x.is_float()) return {};
  return b.select(b.less(x, 0.0), b.unary(UnaryFn::ceil, x), b.unary(UnaryFn::floor, x));
}

bool can_wrap(DType from, DType to) {
  if (!is_integer(to)) return false;
  if (is_signed(from) == is_signed(to)) return byte_size(to) < byte_size(from);
  return is_signed(from) || byte_size(to) <= byte_size(from);
}

// Wraps whole floats into the range of an integer type of 8 or 16 bits. No step rounds.
Value wrapped(Builder& b, Value x, DType to) {
  if (byte_size(x.dtype()) < 4) x = b.cast(x, DType::float32);
  const auto period = static_cast<double>(highest(to) - lowest(to) + 1);
  const Value periods = b.times(x, 1 / period);
  Value turns = b.unary(UnaryFn::floor, periods);
  if (is_signed(to)) turns = b.select(b.less(b.minus(periods, turns), 0.5), turns, b.plus(turns, 1));
  const Value half = b.times(turns, period / 2);  // float16 cannot hold 65,536
  return b.minus(x, b.plus(half, half));
}

// A float that is cast to an integer and onwards was only rounded towards zero, if it is in that integer's range. A
// second cast to a narrower integer wraps around, which a cast from a float does not.
Outcome truncate_as_float(Builder& b, const Cast& op, const Node& n) {
  const Value whole = truncated_float(b, n.input(0));
  if (!whole) return Outcome::no_match();
  if (!can_wrap(n.input(0).dtype(), op.to)) return b.cast(whole, op.to);
  if (byte_size(op.to) > 2) return refuse("floats cannot wrap around as {} does", to_string(op.to));
  return b.cast(wrapped(b, whole, op.to), op.to);
}

// No float16 is large enough to wrap around in int32.
Outcome truncate_half_as_float(Builder& b, const Cast& op, const Node& n) {
  const Value whole = op.to == DType::int32 ? truncated_float(b, n.input(0)) : Value();
  return whole ? Outcome(b.cast(whole, op.to)) : Outcome::no_match();
}

Outcome cast_through_int32(Builder& b, const Cast& op, const Node& n) {
  const Value x = n.input(0);
  const bool fits = x.dtype() == DType::boolean || is_narrow_integer(x);
  if (!fits || is_quantized(n) || op.to == DType::int32) return Outcome::no_match();
  return b.cast(b.cast(x, DType::int32), op.to);
}

// float32 holds every 16-bit integer, and a max pool returns one of its input's values.
Outcome pool_integers_in_float32(Builder& b, const Pool& op, const Node& n) {
  const DType dtype = n.input(0).dtype();
  if (op.fn != PoolFn::max || is_quantized(n) || !is_integer(dtype) || byte_size(dtype) > 2) return Outcome::no_match();
  return computed_as(b, n, [](Value) { return DType::float32; });
}

Outcome requantize_through_float(Builder& b, const Quantize& op, const Node& n) {
  if (!is_quantized(n)) return Outcome::no_match();
  return b.add(op, b.dequantize(n.input(0)));
}

Value along_scales(Builder& b, const Tensor& numbers, const Type& type) {
  const Value vector = b.constant(numbers.cast(DType::float32));
  return type.quantization.is_per_axis() ? b.along_axis(vector, type.quantization.axis, type.rank())
                                         : b.reshape(vector, {});
}

Outcome quantize_as_arithmetic(Builder& b, const Quantize& op, const Node& n) {
  const Quantization& q = op.to.quantization;
  if (is_quantized(n) || byte_size(op.to.dtype) > 2) return Outcome::no_match();
  const Type& type = n.output().type();
  const Value steps = b.unary(UnaryFn::round, b.divide(n.input(0), along_scales(b, Tensor::of_floats(q.scales), type)));
  const Value stored = b.clip(b.plus(steps, along_scales(b, Tensor::of_ints(q.zero_points), type)),
                              static_cast<double>(lowest(type.dtype)), static_cast<double>(highest(type.dtype)));
  return b.add(Reinterpret{q}, b.cast(stored, type.dtype));
}

Outcome dequantize_as_arithmetic(Builder& b, const Dequantize&, const Node& n) {
  const Type& type = n.input(0).type();
  const Value stored = b.cast(b.add(Reinterpret{}, n.input(0)), DType::float32);
  return b.times(b.minus(stored, along_scales(b, Tensor::of_ints(type.quantization.zero_points), type)),
                 along_scales(b, Tensor::of_floats(type.quantization.scales), type));
}

}  // namespace

Rewrites dtype_rewrites() {
  return {
      rewrite<Quantize, requantize_through_float>("requantize-through-float", Fidelity::up_to_rounding),
      rewrite<Quantize, quantize_as_arithmetic>("quantize-as-arithmetic", Fidelity::bit_exact),
      rewrite<Dequantize, dequantize_as_arithmetic>("dequantize-as-arithmetic", Fidelity::bit_exact),
      rewrite<Pool, pool_integers_in_float32>("pool-integers-in-float32", Fidelity::bit_exact),
      rewrite<Cast, truncate_as_float>("truncate-as-float", Fidelity::bit_exact),
      for_half(rewrite<Cast, truncate_half_as_float>("truncate-half-as-float", Fidelity::bit_exact)),
      rewrite<Cast, cast_through_int32>("cast-through-int32", Fidelity::bit_exact),
      {"widen-integers", Fidelity::bit_exact, nullptr, widen_integers},
      {"compute-in-float32", Fidelity::up_to_rounding, nullptr, compute_in_float32},
      {"dequantize-around", Fidelity::up_to_rounding, nullptr, dequantize_around},
  };
}

}  // namespace opfit
