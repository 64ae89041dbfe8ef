#pragma once

#include "graph/graph.h"

namespace opfit::testing {

// A fully quantized copy of a float graph, calibrated on `samples`. The samples are quantized in place.
Graph quantized_twin(const Graph& graph, DType dtype, std::vector<Tensors>& samples);

}  // namespace opfit::testing
