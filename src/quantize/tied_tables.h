#pragma once

#include "quantize/quantizer.h"

namespace opfit {

// Tied embeddings: if an embedding table is also the weights of a quantized layer, as in a language model's head, the
// lookup reads those 8-bit weights instead, so that the file holds the table once.
void look_up_tied_tables(Graph& graph, const Scheme& scheme);

}  // namespace opfit
