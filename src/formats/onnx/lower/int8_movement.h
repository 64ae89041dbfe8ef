#pragma once

#include "graph/graph.h"

namespace opfit::onnx {

// Lets each op that only moves elements, and that follows an 8-bit DequantizeLinear or precedes an 8-bit
// QuantizeLinear, change places with it. The pairs then enclose the arithmetic, which is what runtimes fuse.
// Left to do this itself, ONNX Runtime's optimiser breaks some models.
void move_in_int8(Graph& graph);

// Whether a core value will come straight from a DequantizeLinear, once that has been done.
bool is_dequantized(Value x);

}  // namespace opfit::onnx
