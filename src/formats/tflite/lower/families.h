#pragma once

#include "formats/tflite/lower/operands.h"

namespace opfit::tflite::spell {

using Spellings = std::vector<Spelling>;

// The spellings of each family of ops, the best first.
Spellings unary_spellings();
Spellings clip_spellings();
Spellings binary_spellings();
Spellings quantization_spellings();
Spellings movement_spellings();
Spellings slice_spellings();
Spellings indexing_spellings();
Spellings reduction_spellings();
Spellings matmul_spellings();
Spellings convolution_spellings();
Spellings resize_spellings();
Spellings detection_spellings();
Spellings control_spellings();

// For an op whose kernel lacks its element type: the same op on another type, between conversions.
Spellings retyping_spellings();

// For targets without floats: these keep 8 bits throughout, at some loss.
Spellings coarse_unary_spellings();
Spellings coarse_reduction_spellings();

// Ops that can take in the activation that follows them, given by its TFLite name.
constexpr const char* kNoActivation = "NONE";
Outcome spell_conv(Lowering& b, const Conv& op, const Node& n, const char* activation);
Outcome spell_pool(Lowering& b, const Pool& op, const Node& n, const char* activation);
Outcome spell_fully_connected(Lowering& b, const MatMul& op, const Node& n, const char* activation);
Outcome spell_arithmetic(Lowering& b, const Binary& op, const Node& n, const char* activation);

// Marks a RESHAPE that stands for a Reinterpret until `finish` has dealt with it.
constexpr const char* kReinterprets = "reinterprets";

}  // namespace opfit::tflite::spell
