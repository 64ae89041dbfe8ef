#pragma once

#include "formats/tflite/import/families.h"

namespace opfit::tflite::importing {

OpConverters random_converters();
bool is_seeded(const Node& n);

}  // namespace opfit::tflite::importing
