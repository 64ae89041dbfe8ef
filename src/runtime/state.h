#pragma once

#include "graph/graph.h"

// The state that importing makes explicit: a graph's last inputs, each fed by one of its last outputs.
namespace opfit {

// The types of the inputs from `first` on, before the first call: an axis along which the state grows has size 0.
Types initial_state_types(const Graph& imported, size_t first);

// Zeros of such a type. A size that is still dynamic is the batch, which the first of the call's `inputs` gives.
Tensor initial_state(const Type& type, const Tensors& inputs);

}  // namespace opfit
