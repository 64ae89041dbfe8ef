#pragma once

#include "formats/common/format.h"

namespace opfit {

// Turns symbolic sizes into shape arithmetic. Each Dims node of one graph is replaced by core ops that read sizes from
// the shapes of earlier values, and compute the rest in `dtype`. Reports a node whose sizes no earlier value provides.
Problems measure_sizes(Graph& graph, DType dtype);

}  // namespace opfit
