#pragma once

#include "debug/model_on_runtime.h"

namespace opfit {

struct Shrunk {
  Subgraph subgraph;
  Layers layers;
};

// Drops layers for as long as `shows` holds of what is left, until no single one can go. What a dropped layer made
// becomes an input, with the values that the first of `sources` to run it gives, or else with noise.
// Nothing if it does not hold even of the whole model, written anew.
std::optional<Shrunk> shrink(const GraphIndex& model, const std::vector<ModelOnRuntime>& sources,
                             const std::function<bool(const Subgraph&)>& shows);

}  // namespace opfit
