#pragma once

#include "graph/graph.h"

namespace opfit {

// Two sizes that meet in an op, such as the length of a mask and that of the scores which it covers.
struct SizeLink {
  Dim a, b;
  bool at_most = false;  // `a` may also be less than `b`

  bool operator==(const SizeLink&) const = default;
};

using SizeLinks = std::vector<SizeLink>;

// Those of an imported graph that its symbols leave open, in the order of its nodes.
SizeLinks size_links(const Graph& graph);

// Moves sizes, each as little as it can, until the links hold. The symbols of a group move together if that works.
// A link that cannot be met is left: a size of 1 may be broadcast instead.
void satisfy(const SizeLinks& links, const std::vector<Shape>& groups, Bindings& sizes);

bool mentions(Dim size, Dim symbol);

}  // namespace opfit
