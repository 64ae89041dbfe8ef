#pragma once

#include "formats/openvino/lower/patterns.h"

namespace opfit::openvino {

// OpenVINO constant-folds a Loop whose inputs are all constant, even if its body has random ops. Returns the loop's
// initial condition, which for such a loop is made non-constant.
Value condition_for_noise(Builder& b, const Node& loop);

// OpenVINO merges RandomUniform layers that have the same shape input, and they then give the same noise. To prevent
// that, each lowered one gets a different number of unused extra elements.
void keep_noise_apart(Graph& graph);

}  // namespace opfit::openvino
