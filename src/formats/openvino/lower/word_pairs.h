#pragma once

#include "ops/builder.h"

// 64-bit arithmetic made of the int32 layers that OpenVINO's CPU device computes exactly: sums and products, which
// wrap around, comparisons, and operations on bits.
namespace opfit::openvino {

// The two int32 halves of a tensor of 64-bit integers.
struct WordPair {
  Value low;
  Value high;
  bool is_narrow = false;  // `high` only repeats the sign of `low`
};

struct Division {
  WordPair quotient;
  WordPair remainder;
};

// Always builds both halves. The patch drops unused nodes, so a half that nobody reads costs nothing.
class PairBuilder {
 public:
  // `is_signed` says how comparisons, shifts, divisions and conversions read the top bit.
  PairBuilder(Builder& b, bool is_signed) : b_(b), is_signed_(is_signed) {}

  WordPair constant(const Tensor& integers);
  WordPair number(int64_t value);
  WordPair from_signed(Value word);
  WordPair from_unsigned(Value word);
  Value to_float(const WordPair& x);

  WordPair plus(const WordPair& x, const WordPair& y);
  WordPair minus(const WordPair& x, const WordPair& y);
  WordPair times(const WordPair& x, const WordPair& y);
  Division divide(const WordPair& x, const WordPair& y, bool floors);  // y is below 2^63
  WordPair bitwise(BinaryFn fn, const WordPair& x, const WordPair& y);
  WordPair shift_left(const WordPair& x, int bits);  // both by 0 to 63
  WordPair shift_right(const WordPair& x, int bits);

  Value equal(const WordPair& x, const WordPair& y);
  Value less(const WordPair& x, const WordPair& y);
  WordPair select(Value condition, const WordPair& if_true, const WordPair& if_false);

  // Each keeps the axis. A sum is exact for up to 2^20 terms.
  WordPair running_sum(const WordPair& x, const CumSum& op);
  WordPair sum(const WordPair& x, int axis);
  WordPair extreme(const WordPair& x, const Reduce& op);

 private:
  Value bits_of(Value word, int first, int count);
  Value unsigned_less(Value x, Value y);
  Value signed_float(const WordPair& x);
  Value is_negative(const WordPair& x);
  Values digits(const WordPair& x);

  Builder& b_;
  bool is_signed_;
};

}  // namespace opfit::openvino
