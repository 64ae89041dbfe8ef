#pragma once

#include "passes/passes.h"
#include "support/graphs.h"

namespace opfit::testing {

Type floats(const Shape& shape);
Strings op_names(const Graph& graph);

// A convolution with random weights and a bias, whose result has the size of its input.
Value add_conv(Builder& b, Random& r, Value x, int64_t channels, int64_t kernel = 1, bool channels_last = false);

// The graph after a pass. Fails the test unless it gives the same outputs. Dynamic sizes are run as 4.
Graph checked(Random& r, const Graph& graph, const std::function<void(Graph&)>& pass, double tolerance = 1e-5);

// A mixture of spatial, pointwise and movement ops, with branches that join again.
Graph random_network(Random& r, int steps);

}  // namespace opfit::testing
