#pragma once

#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {

LoweringPatterns random_patterns();

}  // namespace opfit::tflite::patterns
