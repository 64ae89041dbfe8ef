#pragma once

#include "formats/onnx/lower/emit.h"

namespace opfit::onnx {

Spellings random_spellings();

}  // namespace opfit::onnx
