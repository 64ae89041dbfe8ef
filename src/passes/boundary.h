#pragma once

#include "ops/builder.h"

// Nodes between a port and the graph behind it. The port keeps its name and its place.
namespace opfit {

using Adapter = std::function<Value(Builder& b, Value x)>;

// The input gets a new type, and `adapt` makes of it what the graph took before.
void adapt_input(Graph& graph, size_t index, const Type& type, const Adapter& adapt);
// The output becomes what `adapt` makes of it.
void adapt_output(Graph& graph, size_t index, const Adapter& adapt);

}  // namespace opfit
