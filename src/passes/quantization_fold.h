#pragma once

#include "graph/graph.h"

namespace opfit {

// The first step of fold_quantization. Where a quantized tensor is reinterpreted as plain integers, moved, and
// reinterpreted back, it stays quantized throughout.
void merge_quantized_views(Graph& graph);

}  // namespace opfit
