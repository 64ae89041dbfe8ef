#pragma once

#include "quantize/mixture.h"

namespace opfit {

// Finds the mixtures, and follows their parts through the graph. Parts come from a Concat, from the channels of an
// input, and from constant factors, masks and the like near an output.
Mixtures trace_mixtures(const Graph& graph, const Observations& seen, Width width);

// The values that reach an output only through movement ops, and elementwise ops with no other run-time input.
ValueSet values_near_outputs(const Graph& graph);

}  // namespace opfit
