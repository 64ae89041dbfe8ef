#pragma once

#include "graph/graph.h"

namespace opfit {

// The arithmetic that a normalization was spelled in, with the sums that run between such layers: in a transformer, the
// residual stream. Squares and outliers give these values ranges that 8 bits may not hold.
std::vector<const Node*> normalization_arithmetic(const Graph& graph);

}  // namespace opfit
