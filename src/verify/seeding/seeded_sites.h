#pragma once

#include "passes/sparse_inputs.h"

// Made-up voxels, for the input of an imported graph that holds the sites of a sparse tensor.
namespace opfit {

int64_t seeded_site_count(const Grid& grid, bool larger);
// Distinct and inside the grid. They lie in clusters, so that taps meet them, and the first is around the corners.
Tensor seeded_sites(const Grid& grid, int64_t count, int seed);

}  // namespace opfit
