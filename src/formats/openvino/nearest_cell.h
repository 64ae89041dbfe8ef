#pragma once

#include "ops/spatial.h"

namespace opfit::openvino {

// As the CPU device computes it.
float nearest_cell(const Resize& op, int spatial_axis, float cell, float old_size, float new_size);

}  // namespace opfit::openvino
