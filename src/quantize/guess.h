#pragma once

#include "quantize/statistics.h"

namespace opfit {

// Without calibration data, every value gets the same made-up range. This improves those from the last layers with
// weights onward, using the graph: a Sigmoid stays below 1, and a product with strides or anchors does not.
void guess_last_ranges(const Graph& graph, Observations& seen);

}  // namespace opfit
