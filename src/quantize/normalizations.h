#pragma once

#include "graph/graph.h"

namespace opfit {

// The nodes of decomposed normalizations, and the sums between them: in a transformer, the residual stream. Squares and
// outliers give these values ranges that 8 bits may not hold.
std::vector<const Node*> normalization_arithmetic(const Graph& graph);

// Writes x / sqrt(v) as x * rsqrt(v), and x ^ 2 as x * x. That is the form of an RMS norm that integer kernels have.
void use_products_in_norms(Graph& graph);

}  // namespace opfit
