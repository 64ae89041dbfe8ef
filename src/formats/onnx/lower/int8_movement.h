#pragma once

#include "graph/graph.h"

namespace opfit::onnx {

// Moves data-movement ops to the 8-bit side of an adjacent DequantizeLinear or QuantizeLinear. The Q/DQ nodes then sit
// right next to the arithmetic ops, which is the pattern that runtimes fuse. ONNX Runtime's optimiser would do this
// itself, but breaks some models when it does.
void move_in_int8(Graph& graph);

// Whether a core value will be the direct output of a DequantizeLinear once move_in_int8 has run.
bool is_dequantized(Value x);

}  // namespace opfit::onnx
