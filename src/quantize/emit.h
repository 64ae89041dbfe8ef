#pragma once

#include "quantize/plan.h"

namespace opfit {

// A copy of the graph with Quantize and Dequantize where the plan has them, and integer weights.
Graph emit_quantized(const Graph& graph, const Plan& plan, const ValueMap<RealRange>& ranges, const Observations& seen,
                     const Scheme& scheme);

}  // namespace opfit
