#pragma once

#include "graph/graph.h"

namespace opfit::testing {

// A float graph on quantized types throughout, with ranges that hold what the samples give. They are converted too.
Graph quantized_twin(const Graph& graph, DType dtype, std::vector<Tensors>& samples);

}  // namespace opfit::testing
