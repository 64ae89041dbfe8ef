#pragma once

#include "formats/onnx/lower/emit.h"

namespace opfit::onnx {

// A product with 8-bit weights whose other input is quantized on the fly, by ConvInteger or MatMulInteger.
// `weights` must be a Dequantize of a constant with its scales, if it has several, along `weight_axis`, which becomes
// `output_axis`. Null where that is not so.
Value integer_product(Lowering& b, std::string_view type, Value x, Value weights, int weight_axis, const Type& output,
                      int output_axis, Attributes attributes = {});

}  // namespace opfit::onnx
