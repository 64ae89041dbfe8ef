#pragma once

#include "ops/builder.h"

// Finds the quantization of a graph's inputs and outputs. TFLite has it in the port's type. ONNX and OpenVINO IR have a
// plain integer port, with the scale in a Reinterpret next to it.
namespace opfit {

// The port's encoding, taken from its type or from that Reinterpret.
Encoding encoding_of_input(Value input);
Encoding encoding_of_output(Value output);
// If the output is a Reinterpret of a quantized value as plain integers, returns that value; else the output itself.
Value with_its_scale(Value output);
// Converts `x` to the form in which `input` stores its real values.
Value stored_as_input(Builder& b, Value x, Value input);

}  // namespace opfit
