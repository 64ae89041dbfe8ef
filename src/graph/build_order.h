#pragma once

#include "graph/node.h"

namespace opfit {

// Those of a patch's `nodes` that `results` depend on, or that have effects or define a size, producers first.
//
// In `b.add(b.exp(x), b.log(x))`, the compiler chooses whether Exp or Log is built first. So that every build of opfit
// writes the same file, nodes that stand for one source layer are ordered by who reads them, not by when they were
// built. Layers keep their order.
std::vector<Node*> in_build_order(const std::list<Node>& nodes, const Values& results);

}  // namespace opfit
