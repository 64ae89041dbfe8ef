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

// All the RAM that a model needs on a target, in bytes. Weights are taken to stay in flash.
struct MemoryNeed {
  int64_t running = 0;
  int64_t loading = 0;      // may be more, since the runtime plans in that same memory
  int64_t bookkeeping = 0;  // the part of `running` that holds no activations
  bool is_estimate = false;

  int64_t most() const { return running > loading ? running : loading; }
};

// What it takes to run a model once. A dynamic batch counts as 1. Other dynamic inputs leave the memory unknown.
struct Costs {
  std::optional<int64_t> peak_activations;  // the most bytes held at once, with the layers in the file's order
  std::optional<MemoryNeed> memory;         // if the target's profile names a memory planner
  std::optional<int64_t> trips;             // from the CPU to the target and back, if it has a CPU to fall back on
  std::vector<LayerCost> at_peak;           // the layers that need the most memory, the neediest first
  std::vector<LayerCost> layers;            // in the file's order
};

}  // namespace opfit
