#pragma once

#include "quantize/quantizer.h"
#include "quantize/statistics.h"

// One scale serves all the channels of an activation, so weak channels get few levels. Growing them in the layer that
// makes them, and shrinking their weights in those that read them, leaves the float model as it was.
namespace opfit {

struct Equalized {
  int across_layers = 0;  // through Relu and the like, or into the scale of a normalisation
  int smoothed = 0;       // by a Mul of their own before a matrix product, as SmoothQuant does
};

// Values keep their identity, but their statistics are stale afterwards.
Equalized equalize(Graph& graph, const Observations& seen, const Scheme& scheme);

// A gated activation, x * gate(x), does not let a factor through. But with y = x * s, y * gate(y / s) does, at the
// cost of one more product.
struct GatedLayer {
  Node* activation;
  double estimated_gain;
};
std::vector<GatedLayer> gated_layers(const Graph& graph, const Observations& seen, const Scheme& scheme);  // best first

struct GrownGate {
  // A channel's values do not count where its gate is closed, so the range need not reach further down than the
  // lowest that do. `seen` must be of all samples, and from after the equalization.
  void drop_closed_values(Observations& seen) const;

  Value value;
  Floats factors;
};
std::optional<GrownGate> equalize_gated(Graph& graph, Node& activation, const Observations& seen, const Scheme& scheme);

}  // namespace opfit
