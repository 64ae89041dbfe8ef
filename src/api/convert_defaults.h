#pragma once

#include "api/conversion.h"

namespace opfit {

// Before importing: keeps ONNX's inputs with a default as inputs where the result can have them, and notes the others.
void settle_defaults(Conversion& conversion);

}  // namespace opfit
