#pragma once

#include "ops/builder.h"

namespace opfit {

// The float op `node` on quantized operands, with the encoding `result`. `shift`, which may be null, is a constant
// that is added to its output. Null unless every operand is the Dequantize of a suitable value, or a constant whose
// rounding moves the result by less than half a step.
Value as_quantized_op(Builder& b, const Node& node, Value shift, const Encoding& result);

}  // namespace opfit
