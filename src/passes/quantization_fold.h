#pragma once

#include "graph/graph.h"

namespace opfit {

// The first step of fold_quantization: integers that are only moved between two Reinterprets keep their quantization.
void merge_quantized_views(Graph& graph);

}  // namespace opfit
