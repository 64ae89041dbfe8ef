#pragma once

#include "graph/graph.h"
#include "ops/sparse.h"

// Made-up voxels, for the input of an imported graph that holds the sites of a sparse tensor.
namespace opfit {

std::optional<Grid> grid_of_sites(Value input);  // nothing for any other input
bool has_sparse_input(const Graph& graph);

int64_t seeded_site_count(const Grid& grid, bool larger);
// Distinct and inside the grid. They lie in clusters, so that taps meet them, and the first is around the corners.
Tensor seeded_sites(const Grid& grid, int64_t count, int seed);

}  // namespace opfit
