#pragma once

#include "formats/common/op_schema.h"

namespace opfit::tflite {

const OpSchema& op_schema();

}  // namespace opfit::tflite
