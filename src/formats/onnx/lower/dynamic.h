#pragma once

#include "formats/onnx/lower/emit.h"

namespace opfit::onnx {

// Emits dynamic quantization: DynamicQuantizeLinear on `x`, then `type` (ConvInteger or MatMulInteger) with 8-bit
// weights. `weights` must be a Dequantize of a constant. Per-channel scales must lie along `weight_axis`, which
// corresponds to `output_axis` of the result. Returns null if these conditions do not hold.
Value integer_product(Lowering& b, std::string_view type, Value x, Value weights, int weight_axis, const Type& output,
                      int output_axis, Attributes attributes = {});

}  // namespace opfit::onnx
