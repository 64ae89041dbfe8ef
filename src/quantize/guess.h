#pragma once

#include "quantize/statistics.h"

namespace opfit {

// Without data, every value has the same made-up range. After the last layers with weights, the graph itself tells
// more: a Sigmoid stays below 1, and a product with strides or anchors does not.
void guess_last_ranges(const Graph& graph, Observations& seen);

}  // namespace opfit
