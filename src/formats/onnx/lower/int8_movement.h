#pragma once

#include "graph/graph.h"

namespace opfit::onnx {

// Lets each op that only moves elements, and that follows an int8 DequantizeLinear or precedes an int8 QuantizeLinear,
// change places with it. From opset 21 on, ONNX Runtime's optimiser breaks a model that leaves this to it.
void move_in_int8(Graph& graph);

}  // namespace opfit::onnx
