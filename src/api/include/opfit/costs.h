#pragma once

#include "opfit/common.h"

namespace opfit {

// One layer of the file that the user gave. Where it became several, they are counted together.
struct LayerCost {
  int index = -1;  // -1 for a layer that the conversion added at an input or an output
  std::string node;
  std::string op;
  std::string signature;
  double multiply_adds = 0;
  int64_t live_bytes = 0;  // of all activations that are held while it runs
  bool on_target = true;
};

// What it takes to run a model once. Sizes are in bytes, and are unset where they depend on the inputs.
struct Costs {
  std::optional<int64_t> peak_activations;  // the most that are held at once, with the layers in the file's order
  std::optional<int64_t> memory;            // all the RAM that the target needs, if its profile names a planner
  int64_t trips = 0;                        // how often the work passes from the target to the CPU, or back
  std::vector<LayerCost> at_peak;           // the layers that need the most memory, the neediest first
  std::vector<LayerCost> layers;            // in the file's order
};

}  // namespace opfit
