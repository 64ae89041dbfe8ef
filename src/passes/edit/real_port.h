#pragma once

#include "ops/builder.h"

// TFLite has a port's scale in its type. ONNX and IR have a plain integer port, and the scale in a node beside it.
namespace opfit {

// How the input's elements stand for numbers, wherever the file says so.
Encoding encoding_of_input(Value input);
// A value's numbers, stored as that input has them.
Value stored_as_input(Builder& b, Value x, Value input);

}  // namespace opfit
