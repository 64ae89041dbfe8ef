#include "formats/openvino/lower/word_pairs.h"

#include <cmath>

namespace opfit::openvino {
namespace {

constexpr int kWord = 32;
constexpr int kDigit = 16;  // bits: float32 holds a digit exactly, with room to spare

bool is_zero(Value word) { return known_scalar(word) == 0.0; }

}  // namespace

WordPair PairBuilder::constant(const Tensor& integers) {
  const Tensor wide = integers.cast(DType::int64);
  Ints highs = wide.ints();
  for (int64_t& value : highs) value >>= kWord;
  const Tensor low = wide.cast(DType::int32);
  return {b_.constant(low), b_.constant(Tensor::of_ints(highs, DType::int32).reshaped(wide.shape())),
          low.cast(DType::int64) == wide};
}

WordPair PairBuilder::number(int64_t value) { return constant(Tensor::of_ints({value}).reshaped({})); }

WordPair PairBuilder::from_signed(Value word) {
  return {word, b_.binary(BinaryFn::shift_right, word, kWord - 1), true};
}

WordPair PairBuilder::from_unsigned(Value word) { return {word, b_.full(word.shape(), 0, DType::int32)}; }

Value PairBuilder::bits_of(Value word, int first, int count) {
  if (first > 0) word = b_.binary(BinaryFn::shift_right, word, first);
  return b_.binary(BinaryFn::bit_and, word, std::exp2(count) - 1);
}

Value PairBuilder::unsigned_less(Value x, Value y) {
  const auto flipped = [&](Value word) { return b_.binary(BinaryFn::bit_xor, word, -0x1p31); };
  return b_.less(flipped(x), flipped(y));
}

// The low word is read as signed, so that a small negative number is not the difference of two large floats.
Value PairBuilder::signed_float(const WordPair& x) {
  const Value low = b_.cast(x.low, DType::float32);
  if (x.is_narrow) return low;
  const Value high = b_.plus(b_.cast(x.high, DType::float32), b_.cast(b_.less(x.low, 0), DType::float32));
  return b_.plus(b_.times(high, 0x1p32), low);
}

Value PairBuilder::to_float(const WordPair& x) {
  const Value value = signed_float(x);
  return is_signed_ ? value : b_.select(is_negative(x), b_.plus(value, 0x1p64), value);
}

Value PairBuilder::is_negative(const WordPair& x) { return b_.less(x.is_narrow ? x.low : x.high, 0); }

WordPair PairBuilder::plus(const WordPair& x, const WordPair& y) {
  const Value low = b_.plus(x.low, y.low);
  return {low, b_.plus(b_.plus(x.high, y.high), b_.cast(unsigned_less(low, x.low), DType::int32))};
}

WordPair PairBuilder::minus(const WordPair& x, const WordPair& y) {
  const Value borrow = b_.cast(unsigned_less(x.low, y.low), DType::int32);
  return {b_.minus(x.low, y.low), b_.minus(b_.minus(x.high, y.high), borrow)};
}

// The carry from the product of the low words into the high word is found by long multiplication of their 16-bit
// digits.
WordPair PairBuilder::times(const WordPair& x, const WordPair& y) {
  const auto lower = [&](Value word) { return bits_of(word, 0, kDigit); };
  const auto upper = [&](Value word) { return bits_of(word, kDigit, kDigit); };
  const Value x0 = lower(x.low);
  const Value x1 = upper(x.low);
  const Value y0 = lower(y.low);
  const Value y1 = upper(y.low);
  const Value first = b_.plus(b_.times(x1, y0), upper(b_.times(x0, y0)));
  const Value second = b_.plus(b_.times(x0, y1), lower(first));
  Value high = b_.plus(b_.times(x1, y1), b_.plus(upper(first), upper(second)));
  if (!is_zero(x.high)) high = b_.plus(high, b_.times(x.high, y.low));
  if (!is_zero(y.high)) high = b_.plus(high, b_.times(x.low, y.high));
  return {b_.times(x.low, y.low), high};
}

// Splits `x` into 16-bit digits, the most significant first. Only that one may be negative.
Values PairBuilder::digits(const WordPair& x) {
  const bool is_one_word = x.is_narrow && is_signed_;
  const Value top = is_one_word ? x.low : x.high;
  Values result{is_signed_ ? b_.binary(BinaryFn::shift_right, top, kDigit) : bits_of(top, kDigit, kDigit),
                bits_of(top, 0, kDigit)};
  if (!is_one_word) result.insert(result.end(), {bits_of(x.low, kDigit, kDigit), bits_of(x.low, 0, kDigit)});
  return result;
}

// Long division, with each digit of the quotient estimated in float32. Rounding the estimate to the nearest leaves a
// remainder, of either sign, of little more than half the divisor. So the remainder fits wherever the divisor does, and
// wrapping arithmetic computes it exactly.
Division PairBuilder::divide(const WordPair& x, const WordPair& y, bool floors) {
  const auto remainder_of = [&](const WordPair& rest) { return y.is_narrow ? from_signed(rest.low) : rest; };
  const Value divisor = signed_float(y);
  WordPair quotient = number(0);
  WordPair rest = number(0);
  for (const Value digit : digits(x)) {
    const Value dividend = b_.plus(b_.times(signed_float(rest), std::exp2(kDigit)), b_.cast(digit, DType::float32));
    const WordPair next = from_signed(b_.cast(b_.unary(UnaryFn::round, b_.divide(dividend, divisor)), DType::int32));
    quotient = plus(shift_left(quotient, kDigit), next);
    rest = remainder_of(minus(plus(shift_left(rest, kDigit), from_signed(digit)), times(next, y)));
  }

  // If the remainder has the wrong sign, correct the quotient by one.
  const Value wants_negative = floors || !is_signed_ ? is_negative(y) : is_negative(x);
  const Value is_wrong = b_.binary(BinaryFn::logical_and, b_.unary(UnaryFn::logical_not, equal(rest, number(0))),
                                   b_.binary(BinaryFn::logical_xor, is_negative(rest), wants_negative));
  const Value subtracts = b_.binary(BinaryFn::logical_xor, wants_negative, is_negative(y));
  const Value direction = b_.minus(1, b_.times(b_.cast(subtracts, DType::int32), 2));
  const WordPair step = from_signed(b_.times(b_.cast(is_wrong, DType::int32), direction));
  return {minus(quotient, step), remainder_of(plus(rest, times(step, y)))};
}

WordPair PairBuilder::bitwise(BinaryFn fn, const WordPair& x, const WordPair& y) {
  return {b_.binary(fn, x.low, y.low), b_.binary(fn, x.high, y.high), x.is_narrow && y.is_narrow};
}

WordPair PairBuilder::shift_left(const WordPair& x, int bits) {
  if (bits == 0) return x;
  if (bits >= kWord) return shift_left({b_.full(x.low.shape(), 0, DType::int32), x.low}, bits - kWord);
  const auto shifted = [&](Value word) { return b_.binary(BinaryFn::shift_left, word, bits); };
  return {shifted(x.low), b_.binary(BinaryFn::bit_or, shifted(x.high), bits_of(x.low, kWord - bits, bits))};
}

WordPair PairBuilder::shift_right(const WordPair& x, int bits) {
  if (bits == 0) return x;
  if (bits >= kWord) return shift_right(is_signed_ ? from_signed(x.high) : from_unsigned(x.high), bits - kWord);
  const Value handed_down = b_.binary(BinaryFn::shift_left, x.high, kWord - bits);
  return {b_.binary(BinaryFn::bit_or, bits_of(x.low, bits, kWord - bits), handed_down),
          is_signed_ ? b_.binary(BinaryFn::shift_right, x.high, bits) : bits_of(x.high, bits, kWord - bits)};
}

Value PairBuilder::equal(const WordPair& x, const WordPair& y) {
  const Value low = b_.equal(x.low, y.low);
  return x.is_narrow && y.is_narrow ? low : b_.binary(BinaryFn::logical_and, low, b_.equal(x.high, y.high));
}

Value PairBuilder::less(const WordPair& x, const WordPair& y) {
  const Value by_low = b_.binary(BinaryFn::logical_and, b_.equal(x.high, y.high), unsigned_less(x.low, y.low));
  return b_.binary(BinaryFn::logical_or, is_signed_ ? b_.less(x.high, y.high) : unsigned_less(x.high, y.high), by_low);
}

WordPair PairBuilder::select(Value condition, const WordPair& if_true, const WordPair& if_false) {
  return {b_.select(condition, if_true.low, if_false.low), b_.select(condition, if_true.high, if_false.high),
          if_true.is_narrow && if_false.is_narrow};
}

// The low word is summed in pieces that are too small to overflow.
WordPair PairBuilder::running_sum(const WordPair& x, const CumSum& op) {
  constexpr int kPiece = 11;
  WordPair total = shift_left(from_signed(b_.add(op, x.high)), kWord);
  for (int first = 0; first < kWord; first += kPiece) {
    const Value piece = bits_of(x.low, first, std::min(kPiece, kWord - first));
    total = plus(total, shift_left(from_signed(b_.add(op, piece)), first));
  }
  return {b_.add(op, x.low), total.high};
}

// Uses CumSum, which adds in integers, because OpenVINO's ReduceSum adds in float32. The padding handles an empty axis.
WordPair PairBuilder::sum(const WordPair& x, int axis) {
  Shape after(x.low.rank(), 0);
  after[axis] = 1;
  const auto padded = [&](Value word) { return b_.pad(word, Shape(after.size(), 0), after); };
  const WordPair sums = running_sum({padded(x.low), padded(x.high)}, {.axis = axis, .reverse = true});
  return {b_.slice(sums.low, axis, 0, 1), b_.slice(sums.high, axis, 0, 1)};
}

// OpenVINO's ReduceMax and ReduceMin compare in float32. So this goes digit by digit, among the values that are still
// tied.
WordPair PairBuilder::extreme(const WordPair& x, const Reduce& op) {
  const double out_of_the_race = op.fn == ReduceFn::max ? -1 : std::exp2(kDigit);
  WordPair result = number(0);
  Value is_tied;
  for (Value digit : digits(x)) {
    if (is_tied) digit = b_.select(is_tied, digit, out_of_the_race);
    const Value best = b_.add(op, digit);
    is_tied = b_.equal(digit, best);
    result = plus(shift_left(result, kDigit), from_signed(best));
  }
  return result;
}

}  // namespace opfit::openvino
