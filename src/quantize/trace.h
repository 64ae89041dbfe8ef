#pragma once

#include "quantize/mixture.h"

namespace opfit {

// Finds the values that consist of parts, and follows those through the graph. Parts come from a Concat, from the
// channels of an input, and from constant factors, masks and the like near an output.
Mixtures trace_mixtures(const Graph& graph, const Observations& seen, Width width);

// The values whose elements reach an output one by one: moved, or changed by a function or a constant.
ValueSet values_near_outputs(const Graph& graph);

}  // namespace opfit
