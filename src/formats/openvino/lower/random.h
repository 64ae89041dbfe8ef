#pragma once

#include "formats/openvino/lower/patterns.h"

namespace opfit::openvino {

LoweringPatterns random_patterns();

// OpenVINO runs a Loop whose inputs are all constant only once, when it loads the model, even if the body draws noise.
// This gives the loop's first condition, which for such a loop is no longer a constant.
Value condition_for_noise(Builder& b, const Node& loop);

// OpenVINO merges RandomUniform layers that read the same shape, and they then give the same noise.
// So each of those that were lowered here draws a different number of spare elements.
void keep_noise_apart(Graph& graph);

}  // namespace opfit::openvino
