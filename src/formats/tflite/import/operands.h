#pragma once

#include "formats/common/size_operands.h"
#include "formats/tflite/import/families.h"

namespace opfit::tflite::importing {

constexpr const char* kActivation = "fused_activation_function";

Encoding result_of(const Node& n);  // the encoding of its first output, if that is quantized
Value reinterpreted(Builder& b, Value x, const Quantization& quantization);
// An input of an op that works on raw integers and ignores their scale, reinterpreted with the output's quantization.
Value stored_input(Builder& b, const Node& n, size_t index);

Value activated(Builder& b, Value x, const std::string& function);  // the RELU variants and TANH
Value fused(Builder& b, const Node& n, Value x);                    // applies the node's fused activation

// Weights as the hybrid kernels (float input, 8-bit weights) read them: signed, even where old files declare uint8.
Value hybrid_weights(Builder& b, Value weights);

Window padded(const Window& window, const std::string& padding, Value x, const Ints& kernel);
Ints kernel_of(Value weights);  // channels last

}  // namespace opfit::tflite::importing
