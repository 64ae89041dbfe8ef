#pragma once

#include "quantize/quantizer.h"

namespace opfit {

// An embedding table that is also the weights of a quantized layer, as in a language model's head, is looked up
// in those 8-bit weights instead, so that the file holds it once.
void look_up_tied_tables(Graph& graph, const Scheme& scheme);

}  // namespace opfit
