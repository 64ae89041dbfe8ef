#pragma once

#include "quantize/calibrate.h"

namespace opfit {

// Error-compensated roundings of a graph's weights. They take long to find, so that is done once, and not for each
// quantized version of the graph.
class CompensatedWeights {
 public:
  // Empty moments for each layer that can be compensated; calibration fills them.
  static LayerMoments moments_for(const Graph& graph);

  CompensatedWeights() = default;
  CompensatedWeights(const Graph& graph, const LayerMoments& moments, const Scheme& scheme, Calibrator& calibrator);

  // For Weights::rounded. None if the layer's weights were not compensated, or have been changed since.
  Tensor steps_of(const Node& layer) const;

 private:
  struct Layer {
    Tensor weights;
    Tensor steps;
  };
  std::vector<Layer> layers_;
};

}  // namespace opfit
