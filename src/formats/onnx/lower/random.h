#pragma once

#include "formats/onnx/lower/emit.h"

namespace opfit::onnx {

LoweringPatterns random_patterns();

}  // namespace opfit::onnx
