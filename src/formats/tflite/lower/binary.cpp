#include <algorithm>
#include <array>
#include <cmath>

#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

struct BinaryKernel {
  BinaryFn fn;
  std::string_view op;
  DTypes dtypes;
  int broadcast_rank;  // above this rank, some releases that load the op abort when it broadcasts
};

constexpr DTypes kBitDTypes = kBytes | kInt16 | kInt32 | plain(DType::uint16) | plain(DType::uint32);

// Quantized values are compared in float32, since the quantized comparison kernels round both sides first.
constexpr std::array<BinaryKernel, 21> kKernels{{
    {BinaryFn::add, "ADD", kNumbers | kQuantized, 4},
    {BinaryFn::sub, "SUB", kNumbers | kQuantized, 4},
    {BinaryFn::mul, "MUL", kNumbers | kQuantized, 4},
    {BinaryFn::div, "DIV", kFloat | kInt32, 5},
    {BinaryFn::floor_div, "FLOOR_DIV", kFloat | kInt32, 4},
    {BinaryFn::floor_mod, "FLOOR_MOD", kNumbers, 4},
    {BinaryFn::pow, "POW", kFloat | kInt32, 4},
    {BinaryFn::min, "MINIMUM", kNumbers | kQuantized, 5},
    {BinaryFn::max, "MAXIMUM", kNumbers | kQuantized, 5},
    {BinaryFn::squared_difference, "SQUARED_DIFFERENCE", kFloat | kInt32 | kQInt8, 4},
    {BinaryFn::prelu, "PRELU", kFloat | kQBytes, 4},
    {BinaryFn::atan2, "ATAN2", kFloat, 0},
    {BinaryFn::equal, "EQUAL", kNumbers | kBool, 4},
    {BinaryFn::not_equal, "NOT_EQUAL", kNumbers | kBool, 4},
    {BinaryFn::less, "LESS", kNumbers, 4},
    {BinaryFn::less_equal, "LESS_EQUAL", kNumbers, 4},
    {BinaryFn::logical_and, "LOGICAL_AND", kBool, 4},
    {BinaryFn::logical_or, "LOGICAL_OR", kBool, 4},
    {BinaryFn::logical_xor, "NOT_EQUAL", kBool, 4},
    {BinaryFn::bit_xor, "BITWISE_XOR", kBitDTypes, 4},
    {BinaryFn::shift_right, "RIGHT_SHIFT", kInt32, 4},
}};

const BinaryKernel& kernel_for(BinaryFn fn) {
  for (const BinaryKernel& kernel : kKernels) {
    if (kernel.fn == fn) return kernel;
  }
  decline("TFLite has no op for {}", fn);
}

// Drops a constant's leading axes of size 1. Delegates best recognise a scalar at rank 0, and per-channel values at
// rank 1.
Value without_leading_ones(Builder& b, Value x, int least_rank) {
  if (!x.is_constant()) return x;
  Shape shape = x.shape();
  while (static_cast<int>(shape.size()) > least_rank && shape.front() == 1) shape.erase(shape.begin());
  return b.reshape(x, shape);
}

// The two inputs as the kernel takes them.
Values operands_for(Lowering& b, const BinaryKernel& kernel, const Node& n) {
  if (is_comparison(kernel.fn)) {
    for (const Value input : n.inputs) expect_dtype(kernel.op, input.type(), kernel.dtypes);
  } else {
    expect_one_dtype(kernel.op, n, kernel.dtypes);
  }
  Values operands = n.inputs;
  if (operands[0].shape() == operands[1].shape()) return operands;
  if (kernel.broadcast_rank == 0) {
    for (Value& operand : operands) operand = b.broadcast_to(operand, n.output().shape());
    return operands;
  }
  const int rank = n.output().rank();
  require(rank <= kernel.broadcast_rank, "the rank is {}; {} broadcasts only up to rank {}", rank, kernel.op,
          kernel.broadcast_rank);
  Value& lesser = operands[operands[1].is_constant() ? 1 : 0];
  lesser = without_leading_ones(b, lesser, kernel.fn == BinaryFn::prelu ? rank - 1 : 0);
  return operands;
}

bool takes_activation(BinaryFn fn) {
  return fn == BinaryFn::add || fn == BinaryFn::sub || fn == BinaryFn::mul || fn == BinaryFn::div;
}

Outcome lower_binary(Lowering& b, const Binary& op, const Node& n) {
  if (takes_activation(op.fn)) return build_arithmetic(b, op, n, kNoActivation);
  const BinaryKernel& kernel = kernel_for(op.fn);
  Values operands = operands_for(b, kernel, n);
  if (op.fn == BinaryFn::min || op.fn == BinaryFn::max) {
    for (Value& operand : operands) operand = b.convert(operand, n.output().encoding());
  }
  if (op.fn == BinaryFn::shift_right) {  // the kernel is undefined outside 0 to 31, where core shifts every bit out
    operands[1] = b.select(b.less(operands[1], 0.0), 31.0, b.minimum(operands[1], 31.0));
  }
  if (op.fn == BinaryFn::prelu) {  // only the slope is broadcast
    const Shape& slope = n.input(1).shape();
    for (size_t axis = 0; axis < slope.size(); ++axis) {
      if (slope[axis] == 1 || n.input(0).shape()[axis] != 1) continue;
      operands[0] = b.broadcast_to(n.input(0), n.output().shape());
      break;
    }
  }
  return b.emit(kernel.op, operands, n.output().type());
}

// x to a small whole power, by squaring.
Value whole_power(Builder& b, Value x, int exponent) {
  if (exponent == 1) return x;
  const Value root = whole_power(b, x, exponent / 2);
  const Value square = b.times(root, root);
  return exponent % 2 == 0 ? square : b.times(square, x);
}

// Lowers a power with a small constant exponent to other ops. POW is slow, missing from most delegates, and has no
// int64 kernel.
Outcome lower_constant_power(Lowering& b, const Binary& op, const Node& n) {
  if (op.fn != BinaryFn::pow) return Outcome::no_match();
  const Value x = n.input(0);
  const std::optional<double> exponent = known_scalar(n.input(1));
  if (!exponent || x.shape() != n.output().shape()) return Outcome::no_match();
  if (*exponent == 2) return b.binary(BinaryFn::mul, x, x, n.result_encoding());
  if (!is_among(x.type(), kNumbers)) return Outcome::no_match();
  const double most = x.is_float() ? 4 : 63;
  if (*exponent >= 1 && *exponent <= most && std::floor(*exponent) == *exponent) {
    return whole_power(b, x, static_cast<int>(*exponent));
  }
  if (x.is_float() && std::abs(*exponent) == 0.5) return b.unary(*exponent > 0 ? UnaryFn::sqrt : UnaryFn::rsqrt, x);
  return Outcome::no_match();
}

// Divides an int64 that is an exact multiple of `divisor`. Each float32 estimate gives 22 more bits of the quotient, so
// three make it exact.
Value exact_quotient(Builder& b, Value multiple, Value divisor) {
  const Value real_divisor = b.cast(divisor, DType::float32);
  const auto estimate = [&](Value rest) {
    return b.cast(b.unary(UnaryFn::round, b.divide(b.cast(rest, DType::float32), real_divisor)), DType::int64);
  };
  Value quotient = estimate(multiple);
  for (int round = 0; round < 2; ++round) {
    quotient = b.plus(quotient, estimate(b.minus(multiple, b.times(quotient, divisor))));
  }
  return quotient;
}

// TFLite has no int64 division, but FLOOR_MOD takes int64. Subtracting the remainder leaves an exact multiple to
// divide.
Outcome lower_int64_division(Lowering& b, const Binary& op, const Node& n) {
  const Value dividend = n.input(0);
  const Value divisor = n.input(1);
  if (op.fn != BinaryFn::div && op.fn != BinaryFn::floor_div) return Outcome::no_match();
  if (!is_among(dividend.type(), kInt64)) return Outcome::no_match();
  const std::optional<Value> narrow_dividend = as_int32(b, dividend);
  const std::optional<Value> narrow_divisor = as_int32(b, divisor);
  if (narrow_dividend && narrow_divisor)
    return b.cast(b.binary(op.fn, *narrow_dividend, *narrow_divisor), DType::int64);

  const Value remainder = b.binary(BinaryFn::floor_mod, dividend, divisor);
  // If the signs differ, that multiple is further from zero than the dividend and could overflow. So the next multiple
  // towards zero is divided, and the quotient corrected by one.
  const Value spared =
      b.cast(b.binary(BinaryFn::logical_xor, b.less(dividend, 0.0), b.less(divisor, 0.0)), DType::int64);
  const Value multiple = b.minus(b.plus(dividend, b.times(spared, divisor)), remainder);
  const Value floored = b.minus(exact_quotient(b, multiple, divisor), spared);
  if (op.fn == BinaryFn::floor_div) return floored;
  const Value inexact = b.binary(BinaryFn::not_equal, remainder, 0.0);
  return b.plus(floored, b.cast(b.binary(BinaryFn::logical_and, inexact, b.less(floored, 0.0)), DType::int64));
}

Outcome lower_int64_squared_difference(Lowering& b, const Binary& op, const Node& n) {
  if (op.fn != BinaryFn::squared_difference || !is_among(n.input(0).type(), kInt64)) return Outcome::no_match();
  const Value difference = b.minus(n.input(0), n.input(1));
  return b.times(difference, difference);
}

// Bitwise AND, from x + y = (x ^ y) + 2 * (x & y). Halving both operands first avoids overflow.
Value common_bits(Builder& b, Value x, Value y) {
  const Value half_x = b.binary(BinaryFn::shift_right, x, 1.0);
  const Value half_y = b.binary(BinaryFn::shift_right, y, 1.0);
  const Value lowest_bit = b.times(b.binary(BinaryFn::floor_mod, x, 2.0), b.binary(BinaryFn::floor_mod, y, 2.0));
  return b.plus(b.minus(b.plus(half_x, half_y), b.binary(BinaryFn::bit_xor, half_x, half_y)), lowest_bit);
}

// A left shift, as a multiplication by a power of two from a table. The last entry is 0, for amounts that shift every
// bit out.
Value shifted_left(Builder& b, Value x, Value amount) {
  const int bits = 8 * byte_size(x.dtype());
  Ints powers(bits + 1, 0);
  for (int bit = 0; bit < bits; ++bit) powers[bit] = static_cast<int64_t>(uint64_t{1} << bit);
  const Value table = b.constant(Tensor::of_ints(powers).cast(x.dtype()));
  const Value entry = b.select(b.less(amount, 0.0), bits, b.minimum(amount, bits));
  return b.times(x, b.add(Gather{}, {table, entry}));
}

Outcome lower_bits_by_arithmetic(Lowering& b, const Binary& op, const Node& n) {
  const Value x = n.input(0);
  const Value y = n.input(1);
  if (op.fn == BinaryFn::shift_left && is_among(x.type(), kInt32 | kInt64)) return shifted_left(b, x, y);
  if (!is_among(x.type(), kInt32)) return Outcome::no_match();
  if (op.fn == BinaryFn::bit_and) return common_bits(b, x, y);
  if (op.fn == BinaryFn::bit_or) return b.plus(b.binary(BinaryFn::bit_xor, x, y), common_bits(b, x, y));
  return Outcome::no_match();
}

Values select_operands(Lowering& b, std::string_view op, const Node& n) {
  const Type& result = n.output().type();
  expect_dtype(op, result, kMovable);
  return {n.input(0), b.convert(n.input(1), result.encoding()), b.convert(n.input(2), result.encoding())};
}

Outcome lower_select(Lowering& b, const Select&, const Node& n) {
  const auto is_whole = [&](Value input) { return input.shape() == n.output().shape(); };
  if (!std::all_of(n.inputs.begin(), n.inputs.end(), is_whole)) expect_rank("SELECT_V2", n.output().rank(), 4);
  return b.emit("SELECT_V2", select_operands(b, "SELECT_V2", n), n.output().type());
}

Outcome lower_select_without_broadcasting(Lowering& b, const Select&, const Node& n) {
  expect_rank("SELECT", n.output().rank(), 4);
  Values operands = select_operands(b, "SELECT", n);
  for (Value& operand : operands) operand = b.broadcast_to(operand, n.output().shape());
  return b.emit("SELECT", operands, n.output().type());
}

}  // namespace

Outcome build_arithmetic(Lowering& b, const Binary& op, const Node& n, const char* activation) {
  if (!takes_activation(op.fn)) return Outcome::no_match();
  const BinaryKernel& kernel = kernel_for(op.fn);
  const Values operands = operands_for(b, kernel, n);
  const Type& result = n.output().type();
  Attributes options{{"fused_activation_function", activation}};
  if (result.is_quantized() && op.fn != BinaryFn::mul) {
    const float coarser = std::max(operands[0].quantization().scale(), operands[1].quantization().scale());
    const float headroom = result.dtype == DType::int16 ? 1 << 14 : 1 << 19;
    require(coarser < headroom * result.quantization.scale(), "the output's scale is {}; {} needs more than {}",
            result.quantization.scale(), kernel.op, coarser / headroom);
    if (result.dtype == DType::int16) options.set({"pot_scale_int16", 0});
  }
  return b.emit(kernel.op, operands, result, std::move(options));
}

LoweringPatterns binary_patterns() {
  return {lowering_pattern<Binary, lower_constant_power>(),
          lowering_pattern<Binary, lower_int64_division>(),
          lowering_pattern<Binary, lower_int64_squared_difference>(),
          lowering_pattern<Binary, lower_bits_by_arithmetic>(),
          lowering_pattern<Binary, lower_binary>(),
          lowering_pattern<Select, lower_select>(),
          lowering_pattern<Select, lower_select_without_broadcasting>()};
}

}  // namespace opfit::tflite::patterns
