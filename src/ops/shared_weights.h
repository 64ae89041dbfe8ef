#pragma once

#include "graph/model.h"

// Weights that several layers use. Passes give each layer a copy in the form that it needs, so a mark goes with the
// copies. It keeps them from being scaled apart, and lowering then stores them once again.
namespace opfit {

constexpr int64_t kFewestSharedWeights = 256;  // a copy of fewer costs about as much as the layer that would avoid it

// On nodes of any dialect. Marks add up, so it may be called again once the model is imported.
void mark_shared_weights(Model& model);

bool is_shared(Value weights);
void inherit_sharing(Value original, Value copy);

// How many elements each of the shared weights has. This outlasts passes that lose the marks.
Ints shared_weight_counts(const Model& model);

}  // namespace opfit
