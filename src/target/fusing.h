#pragma once

#include "target/profile.h"

namespace opfit {

// Layers that a vendor's compiler replaces by one.
struct FusedChain {
  const Fusion* fusion;
  std::vector<const Node*> layers;  // one for each of the fusion's steps
};

// The chains among `nodes` that match one of the profile's fusions, and whose inputs and outputs meet its limits on
// every layer. No layer is in two. The nodes may be those of a patch.
std::vector<FusedChain> fused_chains(const Profile& profile, const std::vector<Node*>& nodes);

}  // namespace opfit
