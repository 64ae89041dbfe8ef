#pragma once

#include <unordered_set>

#include "quantize/quantizer.h"
#include "quantize/statistics.h"

namespace opfit {

// The layers that rounding would not just blur but break, and which therefore stay float.
std::unordered_set<const Node*> fragile_layers(const std::vector<Node*>& nodes, const Observations& seen,
                                               const Scheme& scheme);

}  // namespace opfit
