#pragma once

#include "quantize/plan.h"

// Finds the few activations that 8 bits cannot hold, such as those of a transformer block that makes a huge token.
namespace opfit {

// Activations that a plan rounds to 8 bits, and that are measured and widened together.
struct CoarseGroup {
  Plan rounding;                    // rounds these activations, and nothing else
  std::vector<const Node*> layers;  // the 8-bit layers that compute, move and read them
  double error = 0;                 // for the caller to measure: at the outputs, relative to the signal
};

// Activations of one kind, such as the attention weights of all blocks, form a group. One whose range is unusually wide
// for its kind is a group of its own. Those that the target has no wider layers for are left out.
std::vector<CoarseGroup> coarse_groups(const Graph& graph, const Plan& plan, const Observations& seen,
                                       const Scheme& scheme);

// The layers of the groups that remove the most error for their work, until the others' errors add up to `goal`.
// They take at most half of the model's work.
std::vector<const Node*> layers_to_widen(const Graph& graph, std::vector<CoarseGroup> groups, double goal);

}  // namespace opfit
