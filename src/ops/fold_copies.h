#pragma once

#include <functional>

#include "graph/tensor.h"

// Bounds the memory of all folded constants that are alive, also where none is larger than its inputs: one weight may
// be folded into any number of results. The limit grows with the weights that folding has read, each counted once.
namespace opfit {

bool has_room_for_copy(const Tensors& inputs, const Type& result);

// The same elements, counted until their last user goes.
Tensor counted_copy(const Tensors& inputs, const Tensor& result);

// A result that is computed, and counted, only once it is read.
Tensor deferred_copy(const Tensors& inputs, const Type& result, std::function<Tensor()> compute);

}  // namespace opfit
