#pragma once

#include "graph/type.h"

// ONNX's TensorProto.DataType.
namespace opfit::onnx {

DType dtype_of_element(int64_t code);    // opaque for strings, 8-bit floats and the like; unknown for 0
int64_t element_code(DType dtype);       // 0 for unknown and opaque
std::string element_name(int64_t code);  // "string", "float8e4m3fn"

}  // namespace opfit::onnx
