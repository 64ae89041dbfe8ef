#include <algorithm>

#include "passes/layout/axes.h"
#include "passes/layout/region.h"
#include "passes/passes.h"
#include "passes/rules.h"

namespace opfit {
namespace {

constexpr int kMostRounds = 16;
constexpr size_t kMostPropagationsTried = 8;  // for one node in one round, which keeps a round linear

// Collapses a chain of transpositions into one node, which is a Reshape if no elements move.
Outcome shorten_view(Builder& b, const Node& n) {
  const std::optional<Perm> perm = transposition(n);
  if (!perm) return Outcome::no_match();
  const bool is_direct = root_of(n.input(0)) == n.input(0);
  if (is_direct && (n.as<Reshape>() || moves_elements(n.input(0).shape(), *perm))) return Outcome::no_match();
  return transposed(b, n.input(0), *perm);
}

// Leaves at most one Transpose for each order in which a value is wanted.
void tidy_transposes(Graph& graph) {
  sweep(graph, {{&Transpose::info, shorten_view},
                {&Reshape::info, shorten_view},
                {&Transpose::info, refold},
                {&Reshape::info, refold}});
  graph.prune();
}

bool is_spatial(const Node* node) { return node != nullptr && has_channels_last(node->op).has_value(); }

// One round of transpose propagation. Each Transpose is tried in both directions: through the nodes before it, and
// through those after it. Costs are computed on the unchanged graph, so no two choices may touch the same value.
class Round {
 public:
  // With `settles_ties`, nodes take on the layout of a neighbouring spatial op whenever that costs nothing, so that
  // activations stay fusable.
  Round(const Graph& graph, bool settles_ties) {
    std::vector<Node*> nodes = graph.nodes();
    std::erase_if(nodes, [](const Node* node) { return !is_transposition(*node); });
    for (const bool beside_spatial_op : {true, false}) {
      for (const Node* node : nodes) {
        const Perm perm = transposition(*node).value_or(Perm());
        const bool eager = beside_spatial_op && settles_ties;
        if (is_spatial(node->input(0).producer()) == beside_spatial_op) consider(node->output(), perm.inverse(), eager);
        if (std::ranges::any_of(node->output().users(), is_spatial) == beside_spatial_op) {
          consider(node->input(0), perm, eager);
        }
      }
    }
  }

  bool apply(Graph& graph) const {
    if (propagations_.empty()) return false;
    for (Node* node : graph.nodes()) {
      const Propagation* found = propagations_.find(node);
      if (found && !node->erased) apply_propagation(graph, *node, *found);
    }
    return true;
  }

 private:
  bool is_untried(const Node& node, const Propagation& propagation) {
    std::vector<Perm>& tried = tried_[&node];
    if (propagations_.contains(&node) || tried.size() >= kMostPropagationsTried ||
        std::ranges::count(tried, propagation.in) > 0)
      return false;
    tried.push_back(propagation.in);
    return true;
  }

  void consider(Value start, const Perm& perm, bool eager) {
    if (touched_.contains(root_of(start))) return;
    const Region region(
        start, perm, [&](const Node& node, const Propagation& propagation) { return is_untried(node, propagation); });
    if (region.members().empty()) return;
    const std::vector<int> chosen = cheapest_propagation(region, eager);
    Values roots;
    for (const int index : chosen) {
      for (const Value root : roots_around(*region.members()[index].node)) roots.push_back(root);
    }
    if (std::ranges::any_of(roots, [&](Value root) { return touched_.contains(root); })) return;
    for (const Value root : roots) touched_.insert(root);
    for (const int index : chosen)
      propagations_.try_emplace(region.members()[index].node, region.members()[index].propagation);
  }

  FlatMap<const Node*, Propagation> propagations_;
  FlatMap<const Node*, std::vector<Perm>> tried_;
  FlatSet<Value, ValueHash> touched_;
};

// A group norm is usually written on [N, groups, rest]. Rewrites it on [N, groups, channels, spatial], so that a change
// of layout can propagate through it.
Outcome part_channels_from_cells(Builder& b, const Normalize& op, const Node& n) {
  const Value grouped = n.input(0);
  if (!grouped.made_by<Reshape>() || grouped.rank() != 3 || op.axes != Ints{2} || op.norm != Norm::standard)
    return Outcome::no_match();
  const Value x = grouped.producer()->input(0);
  if (x.rank() < 3 || x.dim(0) != grouped.dim(0) || x.dim(1) == grouped.dim(1) ||
      floor_mod(x.dim(1), grouped.dim(1)) != 0) {
    return Outcome::no_match();
  }
  const Dim cells = product(spatial_part(x.shape(), false));
  const Value parted = b.reshape(x, {x.dim(0), grouped.dim(1), floor_div(x.dim(1), grouped.dim(1)), cells});
  return b.reshape(b.add(Normalize{{2, 3}, op.epsilon, op.norm}, parted, n.result_encoding()), grouped.shape());
}

void change_layout(Graph& graph, Node& node, bool channels_last) {
  const int rank = node.input(0).rank();
  const Perm perm = channels_last ? Perm::to_channels_last(rank) : Perm::to_channels_first(rank);
  apply_propagation(graph, node, {with_layout(node.op, channels_last), perm, perm});
}

}  // namespace

void place_transposes(Graph& graph) {
  for_each_graph(graph, [](Graph& each) {
    tidy_transposes(each);
    for (int i = 0; i < kMostRounds && Round(each, i == 0).apply(each); ++i) tidy_transposes(each);
  });
}

void set_layout(Graph& graph, bool channels_last) {
  for_each_graph(graph, [&](Graph& each) {
    if (channels_last) sweep(each, {rule<Normalize, part_channels_from_cells>()});
    for (Node* node : each.nodes()) {
      if (!node->erased && has_channels_last(node->op) == !channels_last) change_layout(each, *node, channels_last);
    }
  });
  place_transposes(graph);
}

}  // namespace opfit
