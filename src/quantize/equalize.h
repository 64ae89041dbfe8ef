#pragma once

#include "quantize/quantizer.h"
#include "quantize/statistics.h"

// Channel equalization. All channels of an activation share one scale, so those with a small range ("weak" ones) get
// few levels. Scaling them up in the layer that produces them, and scaling their weights down in the layers that read
// them, gives them more levels and does not change the float model's results.
namespace opfit {

struct Equalized {
  int across_layers = 0;  // through Relu and the like, or into the scale of a normalisation
  int smoothed = 0;       // by a Mul of their own before a matrix product, as SmoothQuant does
};

// A channel that a Relu seldom lets through may later be far larger than a few samples show, and scaling it up would
// then cost all the others their levels. This raises each channel's maximum to what the Relu's input makes likely.
void allow_for_rare_values(const Graph& graph, Observations& seen);

// Values keep their identity, but their statistics are stale afterwards.
Equalized equalize(Graph& graph, const Observations& seen, const Scheme& scheme);

// The same for just those activations that have outgrown the statistics that their factors came from. That happens
// where a channel was quiet in the first few samples, was scaled up, and is loud in a later one. Returns whether any
// was changed.
bool equalize_outgrown(Graph& graph, const Observations& earlier, Observations seen, const Scheme& scheme);

// A gated activation, x * gate(x), does not commute with scaling. But with y = x * s, y * gate(y / s) is s times the
// original result, at the cost of one more Mul.
struct GatedLayer {
  Node* activation;
  double estimated_gain;
};
std::vector<GatedLayer> gated_layers(const Graph& graph, const Observations& seen, const Scheme& scheme);  // best first

struct GrownGate {
  // Where the gate is closed (0), the input's exact value does not matter. So this raises the low end of the range to
  // the lowest value at which any channel's gate is open. `seen` must cover all samples, after equalization.
  void drop_closed_values(Observations& seen) const;

  Value value;
  Floats factors;
};
std::optional<GrownGate> equalize_gated(Graph& graph, Node& activation, const Observations& seen, const Scheme& scheme);

}  // namespace opfit
