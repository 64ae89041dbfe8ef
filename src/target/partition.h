#pragma once

#include "graph/model.h"
#include "target/profile.h"

namespace opfit {

// A layer that is illegal for the target.
struct Cause {
  Problem problem;
  Evidence evidence;  // for the most serious of the limits that it breaks
};

// How a model divides between a target and the CPU. Layers are named as in the file that the user gave.
struct Partition {
  bool runs = false;
  std::vector<bool> on_target;  // for each layer of the main graph; empty if the model could not be converted
  std::vector<Cause> causes;
  Problems downstream;  // legal, but on the CPU because they follow a cause

  int64_t excess_bytes = 0;  // over the memory limit, where that alone keeps the model from running

  bool fits() const { return runs && causes.empty(); }
  int64_t layers_off_target() const;
  bool is_better_than(const Partition& other) const;
};

// `model` is in the ops of the target's format: as read, or lowered.
Partition partition_of(const Profile& target, const Model& model);

}  // namespace opfit
