#pragma once

#include "quantize/weights.h"

namespace opfit {

constexpr float kLargestFactor = 256;  // a channel that was nearly zero in calibration may be larger later

// Equalization factors: one for each channel of an activation. The layers that read it divide their weights by them.
struct Balance {
  Floats factors;   // at least 1: weak channels grow, and the strongest stays as it is
  double gain = 1;  // the factor by which the noise power in the readers' outputs falls
};

// The factors (largest reach / reach) ^ strength, for strengths from 0 to 1. `reach` is each channel's largest
// magnitude.
std::vector<Floats> candidate_factors(const Floats& reach, float largest_factor = kLargestFactor);
Balance least_noisy(const std::vector<Floats>& candidates, const std::vector<double>& noise);

// The step of an activation after its channels are scaled by `factors`.
double activation_step(const Floats& reach, const Floats& factors, const Statistics& seen, const Scheme& scheme);
// Estimates the noise power in a layer's outputs, from rounding its weights and from rounding its input to `step`,
// after the input's channels are scaled by `factors`. In units of 1/12, the variance of rounding to a step of 1.
double noise_power(const Weights& weights, const Scheme& scheme, const Floats& factors, const Statistics& seen,
                   double step);

// Scaling a channel up lowers its rounding error, but scales its weights down and so raises theirs. Finds the best
// trade-off among the candidate factors. `readers` are the layers that read the activation, and must have Weights.
Balance best_balance(const Floats& reach, const Statistics& seen, const std::vector<Node*>& readers,
                     const Scheme& scheme, float largest_factor = kLargestFactor);

// Cross-layer equalization for a layer with per-tensor weights: the factors that give the weights of each of its output
// channels the same range as its readers' weights for that channel.
Floats balance_weights(const Node& maker, const std::vector<Node*>& readers);

}  // namespace opfit
