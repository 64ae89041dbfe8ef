#pragma once

#include <functional>

#include "graph/tensor.h"

// Limits the total memory of folded constants. fold_budget.h limits only results that are larger than their inputs, but
// one weight can also be folded into any number of results of its own size. The limit here is a multiple of the size of
// the distinct weights that folding has read.
namespace opfit {

bool has_room_for_copy(const Tensors& inputs, const Type& result);

// Returns the same elements, and counts them against the limit until they are freed.
Tensor counted_copy(const Tensors& inputs, const Tensor& result);

// A result that is computed, and counted, only once it is read. `extremes` is as for Tensor::deferred.
Tensor deferred_copy(const Tensors& inputs, const Type& result, std::function<Tensor()> compute,
                     const Tensor& extremes);

}  // namespace opfit
