#pragma once

#include "graph/graph.h"

namespace opfit {

// The nodes of decomposed normalizations, and the sums between them: in a transformer, the residual stream. Squares and
// outliers give these values ranges that 8 bits may not hold.
std::vector<const Node*> normalization_arithmetic(const Graph& graph);

}  // namespace opfit
