#pragma once

#include "graph/graph.h"

// A Resize of a dynamic axis is right at most sizes, however a runtime rounds. These find the others.
namespace opfit {

using Resizes = std::vector<const Node*>;

// The nearest resizes whose ratio changes with the input.
Resizes nearest_resizes(const Graph& graph);
// How many of their cells read another source cell if the float32 arithmetic is done in another order.
int64_t doubtful_cells(const Resizes& resizes, const Bindings& sizes);

// The resizes whose last axis is dynamic and has a scale that float32 cannot hold, such as 1/300.
Resizes inexactly_scaled_resizes(const Graph& graph);
// How close the length of a result comes to being one more, from 0 to 1.
double nearness_to_next_length(const Resizes& resizes, const Bindings& sizes);

}  // namespace opfit
