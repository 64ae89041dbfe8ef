#pragma once

#include "graph/node.h"

namespace opfit::tflite {

// The numbers and flags among a custom op's options; none where those are not a FlexBuffers map.
Attributes custom_options(const Node& node);

// Makes the defaulted options of TFLite_Detection_PostProcess explicit, because some other tools require them.
void complete_detection_options(Node& node);

}  // namespace opfit::tflite
