#pragma once

#include "graph/graph.h"

namespace opfit::onnx {

// Stores int8 weights that can saturate (see common/saturation.h) as uint8, with the same real values. ONNX Runtime's
// uint8 x uint8 kernels widen before they add. The activations between such layers become uint8 too, since no integer
// kernel takes int8 activations with uint8 weights. Runs on lowered nodes.
void avoid_saturation(Graph& graph);

// Stores int16 activations and constants as uint16, with the same real values. The model's ports keep their types.
void store_int16_as_unsigned(Graph& graph);

}  // namespace opfit::onnx
