#include "passes/block_weights.h"
#include "passes/match.h"
#include "passes/passes.h"
#include "passes/simplify/families.h"

namespace opfit {
namespace {

// One sweep carries a change all the way downstream. Another is needed only where a value has lost a user.
constexpr int kMostSweeps = 8;

Outcome inline_known_branch(Builder& b, const If&, const Node& n) {
  const std::optional<double> condition = scalar_of(n.input(0));
  if (!condition) return Outcome::no_match();
  return b.inline_graph(n.body(*condition != 0 ? "then" : "else"), Values(n.inputs.begin() + 1, n.inputs.end()));
}

Rules all_rules() {
  Rules rules{{nullptr, refold}, rule<If, inline_known_branch>()};
  for (const Rules& family : {activation_rules(), normalization_rules(), arithmetic_rules(), weight_rules(),
                              movement_rules(), block_rules(), block_weight_rules(), guard_rules()}) {
    rules.insert(rules.end(), family.begin(), family.end());
  }
  return rules;
}

}  // namespace

bool simplify(Graph& graph) {
  static const Rules rules = all_rules();
  graph.prune();
  bool is_settled = true;
  for_each_graph(graph, [&](Graph& each) {
    int sweeps = 0;
    for (; sweeps < kMostSweeps && sweep(each, rules); ++sweeps) each.prune();
    is_settled = is_settled && sweeps < kMostSweeps && &each == &graph;  // a simpler body may simplify its parent
  });
  return is_settled;
}

}  // namespace opfit
