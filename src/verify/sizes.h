#pragma once

#include "graph/graph.h"

namespace opfit {

// Values for the dynamic sizes of a raised graph's inputs, the likeliest to work first. Sizes with one label get one
// value, and choices on which a core op is known to fail are left out. With `larger`, choices with a batch of 2 and
// unequal sides come first. A static graph has one choice, which is empty.
std::vector<Bindings> size_choices(const Graph& graph, bool larger);

Type substituted(const Type& type, const Bindings& bindings);

}  // namespace opfit
