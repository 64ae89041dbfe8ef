#pragma once

#include "ops/builder.h"

namespace opfit {

// Rebuilds the float op `node` on quantized operands, with the output encoding `result`. `shift`, which may be null, is
// a constant to add to its output. Returns null unless every operand is the Dequantize of a suitable value, or a
// constant whose rounding changes the result by less than half a quantization step.
Value as_quantized_op(Builder& b, const Node& node, Value shift, const Encoding& result);

}  // namespace opfit
