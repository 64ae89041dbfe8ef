#pragma once

#include "formats/openvino/raise/mappings.h"

namespace opfit::openvino {

Mappings random_mappings();
bool is_seeded(const Node& n);

}  // namespace opfit::openvino
