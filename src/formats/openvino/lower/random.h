#pragma once

#include "formats/openvino/lower/spellings.h"

namespace opfit::openvino {

Spellings random_spellings();

// OpenVINO merges RandomUniform layers that read the same computed shape, and they then give the same noise.
// So each of those that were lowered here draws a different number of spare elements.
void keep_noise_apart(Graph& graph);

}  // namespace opfit::openvino
