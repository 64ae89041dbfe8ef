#pragma once

#include "legalize/rewrites/parts.h"

// A rewrite of a quantized node never recalibrates. The node's inputs and output keep their encodings, and each new
// value gets one from the bounds that those give.
namespace opfit {

struct Interval {
  double low = 0;
  double high = 0;

  double width() const { return high - low; }
  double magnitude() const;
};

// Every input and the output has 8 or 16 bits and a single scale.
bool is_quantized_per_tensor(const Node& n);

Interval bounds_of(Value x);  // the real values that its encoding can hold
double step_of(Value x);
Encoding spanning(DType dtype, Interval interval);  // the finest that holds the interval, and zero

// This one also takes floats.
Value clipped(Builder& b, Value x, double low, double high);  // without the bounds that saturation already keeps

// Refuses if rounding that adds up to `error` could move the node's output by more than `steps`.
void expect_within_steps(const Node& n, double error, int steps);

}  // namespace opfit
