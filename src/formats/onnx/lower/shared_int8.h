#pragma once

#include "graph/graph.h"

namespace opfit::onnx {

// With `session.x64quantprecision`, ONNX Runtime turns int8 weights into uint8 once for each layer that uses them, and
// fails to load the model the second time. So weights that several layers use are stored as uint8 from the start.
void make_shared_weights_unsigned(Graph& graph);

}  // namespace opfit::onnx
