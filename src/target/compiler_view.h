#pragma once

#include <unordered_set>

#include "graph/model.h"
#include "target/profile.h"

namespace opfit {

// The layers that a vendor's compiler computes ahead of time.
std::unordered_set<const Node*> folded_layers(const Folding& folding, const Graph& graph);

// A copy of a model in the target's format, with the same layers, for the profile's limits to read. Its main graph has
// the types that the file leaves out, and the results of folded layers are constants. Nothing if `model` will do.
std::optional<Model> as_compiler_sees(const Profile& target, const Model& model);

}  // namespace opfit
