#pragma once

#include "formats/tflite/lower/families.h"

namespace opfit::tflite::spell {

// WHILE can fail on a carried tensor that starts empty and grows. This gives each such tensor a spare row.
Spellings empty_state_spellings();

}  // namespace opfit::tflite::spell
