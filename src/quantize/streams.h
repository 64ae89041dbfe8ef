#pragma once

#include "quantize/quantizer.h"
#include "quantize/statistics.h"

namespace opfit {

// Equalizes residual streams. The terms of a sum must share their factors, so all the layers that write into a chain of
// sums are scaled alike, and all that read from it. Returns how many streams were equalized. Their statistics by
// channel are brought up to date, but not their histograms.
int equalize_streams(Graph& graph, Observations& seen, const Scheme& scheme);

}  // namespace opfit
