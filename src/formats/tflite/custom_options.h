#pragma once

#include "graph/node.h"

namespace opfit::tflite {

constexpr int64_t kDetectionsPerClass = 100;  // where TFLite_Detection_PostProcess does not say

// The numbers and flags among a custom op's options; none where those are not a FlexBuffers map.
Attributes custom_options(const Node& node);

// Writes out the options of TFLite_Detection_PostProcess that have a default, because some importers know of none.
void complete_detection_options(Node& node);

}  // namespace opfit::tflite
