#pragma once

#include "formats/tflite/lower/families.h"

namespace opfit::tflite::spell {

Spellings random_spellings();

}  // namespace opfit::tflite::spell
