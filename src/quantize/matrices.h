#pragma once

#include "quantize/weights_only.h"

namespace opfit {

// Replaces the float weights of dense layers and embedding tables with block-quantized ones. A matrix that several
// layers hold, as with tied embeddings, is rounded once. The first graph is the one that `data` is for.
WeightSummary quantize_matrices(const std::vector<Graph*>& graphs, const WeightScheme& scheme,
                                const CalibrationData& data);

}  // namespace opfit
