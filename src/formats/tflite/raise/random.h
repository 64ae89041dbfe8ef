#pragma once

#include "formats/tflite/raise/families.h"

namespace opfit::tflite::raising {

Mappings random_mappings();
bool is_seeded(const Node& n);

}  // namespace opfit::tflite::raising
