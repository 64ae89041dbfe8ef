#pragma once

#include "graph/tensor.h"

// Bounds the memory that folded constants take beyond what the file itself held. A constant's growth counts for as
// long as it lives, and passes on to the constants that are computed from it.
namespace opfit {

constexpr int64_t kMostFoldedGrowthBytes = int64_t{1} << 26;

// The bytes of a result that no weights of the file account for.
int64_t folded_growth(const Tensors& inputs, const Type& result);
bool can_afford(int64_t growth);
Tensor charged(const Tensor& result, int64_t growth);  // the same elements, counted until their last user goes

}  // namespace opfit
