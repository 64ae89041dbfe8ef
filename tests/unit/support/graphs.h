#pragma once

#include <gtest/gtest.h>

#include "ops/builder.h"
#include "support/random.h"

namespace opfit::testing {

// A graph of whatever `make` builds from inputs of these types.
Graph graph_of(const Types& inputs, const std::function<Values(Builder&, const Values&)>& make);
// The same, with one input and one output.
Graph graph_on(const Type& input, const std::function<Value(Builder&, Value)>& make);
// A graph of exactly one node. `constants` are its last inputs.
Graph single_op(const Op& op, const Types& inputs, const Tensors& constants = {}, const Encoding& result = {});

Tensors random_inputs(Random& random, const Graph& graph);  // static inputs only
Tensors run(const Graph& graph, const Tensors& inputs);     // on the reference kernels

// Same dtypes and shapes; floats within `tolerance` of the largest expected value (0: equal), quantized values within
// `steps`, other integers equal.
::testing::AssertionResult are_close(const Tensors& got, const Tensors& expected, double tolerance = 1e-5,
                                     int steps = 0);

int count_ops(const Graph& graph, std::string_view op_name);  // bodies too

}  // namespace opfit::testing
