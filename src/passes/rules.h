#pragma once

#include "ops/builder.h"

namespace opfit {

// A rewrite pattern that simplifies the graph. It is tried on the last node of its pattern, and matches upstream.
struct Rule {
  const OpInfo* op;  // null: tried on every core node
  Outcome (*apply)(Builder& b, const Node& n);
};

using Rules = std::vector<Rule>;

template <CoreOp T, Outcome (*Apply)(Builder&, const T&, const Node&)>
Rule rule() {
  return {&T::info, [](Builder& b, const Node& n) { return Apply(b, *n.as<T>(), n); }};
}

// Runs the node through Builder::add again, to fold it now that its inputs may have changed.
Outcome refold(Builder& b, const Node& n);

// Tries the rules on each node once, and on the nodes that they create. Also merges duplicate nodes. Does not enter
// subgraphs and does not prune. Returns whether anything changed.
bool sweep(Graph& graph, const Rules& rules);

}  // namespace opfit
