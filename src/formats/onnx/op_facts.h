#pragma once

#include "formats/common/op_schema.h"

namespace opfit::onnx {

// The keys of a layer that only ONNX's profiles have.
std::vector<FormatFact> op_facts();

}  // namespace opfit::onnx
