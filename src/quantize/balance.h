#pragma once

#include "quantize/weights.h"

namespace opfit {

constexpr float kLargestFactor = 256;  // a channel that calibration hardly saw may yet come alive

// A factor for each channel of an activation, which the layers that read it take out again.
struct Balance {
  Floats factors;   // at least 1: weak channels grow, and the strongest stays as it is
  double gain = 1;  // by how much the noise power in the readers' outputs falls
};

// Stronger channels lose less to the activation's rounding, and their weaker weights lose more to their own. This is
// the best trade between the two, among factors (largest reach / reach) ^ strength.
// `readers` have Weights; `reach` is how far each channel extends.
Balance best_balance(const Floats& reach, const Statistics& seen, const std::vector<Node*>& readers,
                     const Scheme& scheme, float largest_factor = kLargestFactor);

// For a layer whose weights share one scale: the factors that even out its rows against its readers' columns.
Floats balance_weights(const Node& maker, const std::vector<Node*>& readers);

}  // namespace opfit
