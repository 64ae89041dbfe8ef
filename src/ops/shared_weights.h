#pragma once

#include "graph/model.h"

// Tracks weights that several layers use. Passes give each layer its own copy, in the form that it needs, so the copies
// are marked as shared. The mark stops passes from scaling each copy differently, so that lowering can store the
// weights only once.
namespace opfit {

// Smaller tensors are not tracked: a copy of one costs about as much as the extra layer that would avoid the copy.
constexpr int64_t kFewestSharedWeights = 256;

// Works on nodes of any dialect. It keeps earlier marks, so it may be called again after import.
void mark_shared_weights(Model& model);

bool is_shared(Value weights);
void inherit_sharing(Value original, Value copy);

// The element counts of the shared weights. They are kept on the model, so they survive passes that drop the marks.
Ints shared_weight_counts(const Model& model);

}  // namespace opfit
