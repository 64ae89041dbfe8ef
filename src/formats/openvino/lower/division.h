#pragma once

#include "formats/common/lower.h"

namespace opfit::openvino {

Value divide(Lowering& b, BinaryFn fn, Value top, Value bottom, const Type& result);

}  // namespace opfit::openvino
