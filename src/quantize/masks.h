#pragma once

#include "graph/graph.h"

namespace opfit {

// A constant attention mask of minus infinity, or of the lowest float, has no scale. This raises it to a value that has
// one, and that a softmax turns into exactly zero just the same.
void soften_constant_masks(Graph& graph);

}  // namespace opfit
