#pragma once

#include "graph/attributes.h"

namespace opfit::onnx {

void remove_annotations(Attributes& holder);  // the attributes of a node, or the extras of anything

}  // namespace opfit::onnx
