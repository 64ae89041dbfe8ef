#pragma once

#include "ops/builder.h"

namespace opfit {

// Says a node in a simpler way. A rule is tried on the last node of its pattern, and looks upstream from there.
struct Rule {
  const OpInfo* op;  // null: tried on every core node
  Outcome (*apply)(Builder& b, const Node& n);
};

using Rules = std::vector<Rule>;

template <CoreOp T, Outcome (*Apply)(Builder&, const T&, const Node&)>
Rule rule() {
  return {&T::info, [](Builder& b, const Node& n) { return Apply(b, *n.as<T>(), n); }};
}

// Whatever Builder::add would do with the node, now that its inputs have changed.
Outcome refold(Builder& b, const Node& n);

// Visits each node once, and then each node that a rule makes of it. A node that repeats an earlier one gives way to
// it. Leaves bodies alone and does not prune. Says whether anything changed.
bool sweep(Graph& graph, const Rules& rules);

}  // namespace opfit
