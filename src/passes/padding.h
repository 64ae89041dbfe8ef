#pragma once

#include "ops/builder.h"

// Gives fixed shapes to a graph whose sizes depend on one symbol, by padding each tensor to its largest size. The
// symbol becomes a run-time value that says how much of each tensor is real.
namespace opfit {

// A symbol that takes the values from 0 to `most`.
struct BoundedSize {
  Dim symbol;
  int64_t most = 0;
  Value value;  // holds it at run time: integers of shape [1]
};

// Builds `graph` in `b` with each tensor as large as it is when the symbol is at its bound. A tensor's real elements
// come first along each axis, and the padding after them never reaches a real result, as long as it is finite.
// `inputs` are padded likewise, or further.
// Throws Blocked for a layer that cannot be padded.
Values inline_padded(Builder& b, const Graph& graph, const Values& inputs, const BoundedSize& bound);

}  // namespace opfit
