#pragma once

#include "ops/builder.h"

namespace opfit::onnx::importing {

// ONNX's scale and zero point, which are tensors and may be computed at run time.
struct Scaling {
  Value scale;
  Value zero_point;   // may be null
  int64_t axis = 1;   // the axis of per-axis or blocked scales
  int64_t block = 0;  // how many elements along the axis share a scale; 0 unless blocked
};

// `dequantized` and `quantized` build Dequantize and Quantize ops if a core type can express the scaling, and plain
// arithmetic otherwise.
Value dequantized(Builder& b, Value stored, const Scaling& scaling);  // to float32
// One scale, and perhaps one zero point, for each row along the last axis. Constant weights stay integers.
Value dequantized_rows(Builder& b, Value stored, Value scales, Value zero_points);
Value quantized(Builder& b, Value real, const Scaling& scaling, DType dtype);

}  // namespace opfit::onnx::importing
