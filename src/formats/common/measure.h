#pragma once

#include "formats/common/format.h"

namespace opfit {

// Replaces each Dims node of one graph by core ops that read its sizes from earlier values, and work out the rest in
// `kind`. Returns the nodes whose sizes are nowhere to be read.
Problems measure_sizes(Graph& graph, DType dtype);

}  // namespace opfit
