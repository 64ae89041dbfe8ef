#pragma once

#include "ops/builder.h"

// Builds the nodes to insert between a graph input or output and the rest of the graph. The port keeps its name and
// position.
namespace opfit {

using Adapter = std::function<Value(Builder& b, Value x)>;

// Gives the input a new type. `adapt` converts the new input to the value that the graph took before.
void adapt_input(Graph& graph, size_t index, const Type& type, const Adapter& adapt);
// Replaces the output with `adapt` applied to it.
void adapt_output(Graph& graph, size_t index, const Adapter& adapt);

}  // namespace opfit
