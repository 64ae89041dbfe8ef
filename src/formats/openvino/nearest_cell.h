#pragma once

#include "ops/spatial.h"

namespace opfit::openvino {

// What OpenVINO adds to a scale before it works out the resized length.
constexpr float kScaleSlack = 1e-6F;

// The input index that the CPU device's nearest-neighbour Interpolate reads. See NearestCell.
float nearest_cell(const Resize& op, int spatial_axis, float cell, float old_size, float new_size);

}  // namespace opfit::openvino
