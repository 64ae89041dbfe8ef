#pragma once

#include "legalize/rewrites/parts.h"

// A rewrite of a quantized node never recalibrates. The node's inputs and output keep their encodings, and each new
// value gets an encoding from the bounds that they imply.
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
Encoding spanning(DType dtype, Interval interval);  // the finest encoding that holds the interval and zero

// Clips x, but omits a bound that its encoding already enforces by saturating. `x` may also be float.
Value clipped(Builder& b, Value x, double low, double high);

// Throws a Refusal if a total rounding error of `error` could move the node's output by more than `steps` steps.
void expect_within_steps(const Node& n, double error, int steps);

}  // namespace opfit
