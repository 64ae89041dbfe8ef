#pragma once

#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {

// WHILE can fail on a carried tensor that starts empty and grows. This gives each such tensor a spare row.
LoweringPatterns empty_state_patterns();

}  // namespace opfit::tflite::patterns
