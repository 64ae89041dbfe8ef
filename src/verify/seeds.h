#pragma once

#include "graph/graph.h"

namespace opfit {

// Seeded values for the first `count` inputs of a raised graph, whose dynamic sizes are in `sizes`. What is used as
// an index stays within bounds. Floats lie in [0, 1], and for an odd seed in [-1, 1] unless they meet a root or a
// logarithm. Large tensors vary smoothly, as pictures and sounds do.
Tensors seeded_inputs(const Graph& graph, size_t count, const Bindings& sizes, int seed);

}  // namespace opfit
