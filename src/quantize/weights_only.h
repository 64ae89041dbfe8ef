#pragma once

#include "quantize/quantizer.h"

namespace opfit {

// Stores the weights of products and lookups in int8, for runtimes that quantize the other operand on the fly.
void quantize_weights_only(Graph& graph, const Scheme& scheme);

}  // namespace opfit
