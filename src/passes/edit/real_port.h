#pragma once

#include "ops/builder.h"

// TFLite has a port's scale in its type. ONNX and IR have a plain integer port, and the scale in a node beside it.
namespace opfit {

// How a port's elements stand for numbers, wherever the file says so.
Encoding encoding_of_input(Value input);
Encoding encoding_of_output(Value output);
// The output or, if it is the plain view of a quantized value, that value.
Value with_its_scale(Value output);
// A value's numbers, stored as that input has them.
Value stored_as_input(Builder& b, Value x, Value input);

}  // namespace opfit
