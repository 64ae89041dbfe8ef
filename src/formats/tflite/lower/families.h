#pragma once

#include "formats/tflite/lower/operands.h"

namespace opfit::tflite::patterns {

// The lowering patterns of each family of ops, the preferred ones first.
LoweringPatterns unary_patterns();
LoweringPatterns clip_patterns();
LoweringPatterns binary_patterns();
LoweringPatterns quantization_patterns();
LoweringPatterns movement_patterns();
LoweringPatterns slice_patterns();
LoweringPatterns indexing_patterns();
LoweringPatterns reduction_patterns();
LoweringPatterns matmul_patterns();
LoweringPatterns convolution_patterns();
LoweringPatterns resize_patterns();
LoweringPatterns detection_patterns();
LoweringPatterns control_patterns();
LoweringPatterns block_patterns();
LoweringPatterns random_patterns();

// WHILE can fail on a carried tensor that starts empty and grows. This gives each such tensor a spare row.
LoweringPatterns empty_state_patterns();

// Fallbacks for an op whose kernel lacks its dtype: the same op on another dtype, with conversions around it.
LoweringPatterns retyping_patterns();

// Last resorts for targets without floats: these stay in 8 bits throughout, and lose some accuracy.
LoweringPatterns coarse_unary_patterns();
LoweringPatterns coarse_reduction_patterns();

// Emit ops that can fuse the activation that follows them, which is given by its TFLite name.
constexpr const char* kNoActivation = "NONE";
Outcome build_conv(Lowering& b, const Conv& op, const Node& n, const char* activation);
Outcome build_pool(Lowering& b, const Pool& op, const Node& n, const char* activation);
Outcome build_fully_connected(Lowering& b, const MatMul& op, const Node& n, const char* activation);
Outcome build_arithmetic(Lowering& b, const Binary& op, const Node& n, const char* activation);

// Marks a RESHAPE that stands for a Reinterpret until `finish` has dealt with it.
constexpr const char* kReinterprets = "reinterprets";

}  // namespace opfit::tflite::patterns
