#pragma once

#include <unordered_set>

#include "quantize/quantizer.h"
#include "quantize/statistics.h"

namespace opfit {

// The layers that stay float because quantizing them would not just add noise, but give wrong results.
std::unordered_set<const Node*> fragile_layers(const std::vector<Node*>& nodes, const Observations& seen,
                                               const Scheme& scheme);

}  // namespace opfit
