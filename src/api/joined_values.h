#pragma once

#include "api/conversion.h"
#include "quantize/quantizer.h"

// What it means for a conversion that values of very different ranges meet in one tensor.
namespace opfit {

// Refuses, with the command that works, if the target has neither float nor a CPU to join them on.
void refuse_without_float(const Conversion& conversion, const FloatJoins& joins);

// `graph` has yet to be split.
void note_split_outputs(IoMap& io_map, const Graph& graph, const std::vector<JoinedOutput>& outputs);

}  // namespace opfit
