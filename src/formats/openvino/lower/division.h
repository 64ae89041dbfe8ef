#pragma once

#include "formats/common/lower.h"

namespace opfit::openvino {

bool is_division(BinaryFn fn);  // a quotient or a remainder
Value divide(Lowering& b, BinaryFn fn, Value top, Value bottom, const Type& result);

}  // namespace opfit::openvino
