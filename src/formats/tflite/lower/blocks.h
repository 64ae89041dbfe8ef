#pragma once

#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {

LoweringPatterns block_patterns();

}  // namespace opfit::tflite::patterns
