#pragma once

#include "opfit/compare.h"
#include "verify/layers/first_bad.h"

// For judging a model by its layers, where its outputs cannot decide. comparer_layers.cpp has these.
namespace opfit {

// What running each layer of one file alone, on two runtimes, shows.
struct LayerCheck {
  size_t checked = 0;
  size_t total = 0;
  std::optional<LayerName> wrong;

  bool is_whole() const { return checked == total; }
};

LayerCheck check_layers(const ModelOnRuntime& reference, const ModelOnRuntime& tested, const LayerLimits& limits);

void accept_outputs(Comparison& comparison);

}  // namespace opfit
