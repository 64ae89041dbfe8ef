#pragma once

#include "verify/layers/graph_index.h"

namespace opfit {

constexpr int64_t kLargestSetting = 4;  // a constant of up to this many values is taken for a setting, not for weights

// The subgraph with random weights and inputs, of about the mean and spread that they had. Indices and sizes stay.
Subgraph with_random_weights(const Subgraph& subgraph, int seed);

Tensor noise_of(const Type& type);  // zeros where the elements may be indices

}  // namespace opfit
