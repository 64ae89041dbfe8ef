#pragma once

#include "formats/tflite/import/families.h"

namespace opfit::tflite::importing {

constexpr const char* kActivation = "fused_activation_function";

Encoding result_of(const Node& n);  // of its first output, if that is quantized
Value reinterpreted(Builder& b, Value x, const Quantization& quantization);
// An input of an op that works on stored values, whatever their scale: it gets that of the output.
Value stored_input(Builder& b, const Node& n, size_t index);

Value activated(Builder& b, Value x, const std::string& function);  // the clamps and TANH
Value fused(Builder& b, const Node& n, Value x);                    // the node's fused activation

Ints constant_ints(const Node& n, size_t index);
int axis_operand(const Node& n, size_t index, int rank);
Dim single_dim(Builder& b, Value x);
// `rest` where `size` is -1, which may show only at run time.
Dim or_rest(Dim size, Dim rest);
// A [rank, 2] operand as its two columns.
std::pair<Shape, Shape> paired_dims(Builder& b, Value pairs);

// As the kernels take weights beside a float input: 8-bit ones are signed, even where old files call them uint8.
Value hybrid_weights(Builder& b, Value weights);

Window padded(const Window& window, const std::string& padding, Value x, const Ints& kernel);
Ints kernel_of(Value weights);  // channels last

}  // namespace opfit::tflite::importing
