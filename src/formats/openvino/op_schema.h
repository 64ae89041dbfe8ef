#pragma once

#include "formats/common/op_schema.h"

namespace opfit::openvino {

const OpSchema& op_schema();

}  // namespace opfit::openvino
