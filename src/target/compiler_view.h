#pragma once

#include <unordered_set>

#include "graph/model.h"
#include "target/profile.h"

namespace opfit {

// The layers that a vendor's compiler computes ahead of time.
std::unordered_set<const Node*> folded_layers(const Folding& folding, const Graph& graph);

// Prepares a model in the target's format for checking against the profile's limits. The copy has the same layers, but
// its main graph also has the types that the file leaves out, and the results of folded layers are constants. Returns
// nullopt if neither is needed, so that `model` itself can be checked.
std::optional<Model> as_compiler_sees(const Profile& target, const Model& model);

}  // namespace opfit
