#pragma once

#include "formats/onnx/lower/emit.h"

namespace opfit::onnx {

LoweringPatterns block_patterns();

}  // namespace opfit::onnx
