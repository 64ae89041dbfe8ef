#pragma once

#include "graph/graph.h"

namespace opfit {

// Multiplies an output by one factor for each position along `axis`, which makes it float32. The factors go into the
// constants of the arithmetic before it, so that no value in between is larger than it needs to be.
void multiply_output(Graph& graph, size_t index, const Floats& factors, int axis);

}  // namespace opfit
