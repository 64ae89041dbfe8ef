#pragma once

#include "formats/common/op_schema.h"

namespace opfit::onnx {

const OpSchema& op_schema();

}  // namespace opfit::onnx
