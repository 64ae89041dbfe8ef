#pragma once

#include "formats/openvino/raise/mappings.h"

namespace opfit::openvino {

Mappings random_mappings();

}  // namespace opfit::openvino
