#pragma once

#include "verify/layers/model_on_runtime.h"

namespace opfit {

struct Shrunk {
  Subgraph subgraph;
  Layers layers;
};

// Removes layers while the rest still shows the fault, until no single layer can go. The output of a removed layer
// becomes an input. Its values come from the first of `sources` that can compute them, or else are noise.
// Returns nothing if even the whole model, once written anew, does not show the fault.
std::optional<Shrunk> shrink(const GraphIndex& model, const std::vector<ModelOnRuntime>& sources,
                             const std::function<bool(const Subgraph&)>& shows_fault);

}  // namespace opfit
