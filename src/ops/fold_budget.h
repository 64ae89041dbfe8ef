#pragma once

#include "graph/tensor.h"

// Limits the memory that constant folding adds to what the file itself held, as when it expands a Broadcast or a Tile.
// A constant's growth counts against the budget until it is freed, and is inherited by constants computed from it.
namespace opfit {

constexpr int64_t kMostFoldedGrowthBytes = int64_t{1} << 26;
constexpr int64_t kUncountedBytes = 1024;  // shapes and axes must always fold

// By how many bytes a folded result exceeds the file's weights that it is computed from; 0 if by little.
int64_t folded_growth(const Tensors& inputs, const Type& result);
bool can_afford(int64_t growth);
// Returns the same elements, and counts `growth` against the budget until they are freed.
Tensor charged(const Tensor& result, int64_t growth);

}  // namespace opfit
