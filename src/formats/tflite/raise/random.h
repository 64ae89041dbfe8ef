#pragma once

#include "formats/tflite/raise/families.h"

namespace opfit::tflite::raising {

Mappings random_mappings();

}  // namespace opfit::tflite::raising
