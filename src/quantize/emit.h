#pragma once

#include "quantize/compensation.h"
#include "quantize/plan.h"

namespace opfit {

// Returns a copy of the graph with integer weights, and with Quantize and Dequantize nodes where the plan puts them.
Graph emit_quantized(const Graph& graph, const Plan& plan, const ValueMap<RealRange>& ranges, const Observations& seen,
                     const CompensatedWeights& compensated, const Scheme& scheme);

}  // namespace opfit
