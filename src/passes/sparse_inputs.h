#pragma once

#include "graph/graph.h"
#include "ops/sparse.h"

namespace opfit {

// For an input of an imported graph that holds the coordinates of a sparse tensor: their grid. Nothing for any other.
std::optional<Grid> grid_of_sites(Value input);
bool has_sparse_input(const Graph& graph);

}  // namespace opfit
