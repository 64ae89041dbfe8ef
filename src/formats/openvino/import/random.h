#pragma once

#include "formats/openvino/import/converters.h"

namespace opfit::openvino {

OpConverters random_converters();
bool is_seeded(const Node& n);

}  // namespace opfit::openvino
