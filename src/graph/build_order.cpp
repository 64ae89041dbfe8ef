#include "graph/build_order.h"

#include <algorithm>

#include "graph/graph.h"

namespace opfit {
namespace {

// A depth-first search from the roots that it is given. It uses no recursion, since a patch can be a whole model.
class Search {
 public:
  explicit Search(const std::list<Node>& nodes) {
    entries_.reserve(nodes.size());
    size_t layer = 0;
    for (const Node& node : nodes) {
      if (!entries_.empty() && entries_.back().node->sources != node.sources) ++layer;
      entries_.push_back({.node = &*node.position, .layer = layer});
    }
    has_layers_ = layer > 0;
    std::ranges::sort(entries_, {}, &Entry::node);
    finished_.reserve(nodes.size());
  }

  void visit(const Node* root) {
    for (Entry* at = enter(root, nullptr); at != nullptr;) {
      if (at->inputs_seen == at->node->inputs.size()) {
        finished_.push_back(at->node);
        at = at->reader;
      } else if (const Value input = at->node->inputs[at->inputs_seen++]) {
        if (Entry* producer = enter(input.producer(), at)) at = producer;
      }
    }
  }

  std::vector<Node*> order() && {
    if (has_layers_) std::ranges::stable_sort(finished_, {}, [&](const Node* node) { return find(node)->layer; });
    return std::move(finished_);
  }

 private:
  struct Entry {
    Node* node = nullptr;
    size_t layer = 0;
    bool is_reached = false;
    size_t inputs_seen = 0;
    Entry* reader = nullptr;  // where the search came from
  };

  Entry* find(const Node* node) {
    const auto entry = std::ranges::lower_bound(entries_, node, {}, &Entry::node);
    return entry != entries_.end() && entry->node == node ? &*entry : nullptr;
  }

  // Null if the node is not one of the patch's, or was reached before.
  Entry* enter(const Node* node, Entry* reader) {
    Entry* entry = find(node);
    if (entry == nullptr || entry->is_reached) return nullptr;
    entry->is_reached = true;
    entry->reader = reader;
    return entry;
  }

  std::vector<Entry> entries_;  // by address
  std::vector<Node*> finished_;
  bool has_layers_ = false;
};

}  // namespace

std::vector<Node*> in_build_order(const std::list<Node>& nodes, const Values& results) {
  if (nodes.empty()) return {};
  const auto is_its_result = [&](Value result) { return result && result.producer() == &nodes.front(); };
  if (nodes.size() == 1 && std::ranges::any_of(results, is_its_result))
    return {&*nodes.front().position};  // as in most patches

  Search search(nodes);
  // These come first and in their own order, since later nodes can depend on them without reading them.
  for (const Node& node : nodes) {
    const bool defines_size = node.is_core() && node.op.traits().defines_symbols;
    if (defines_size || has_effects(node) || node.outputs.empty()) search.visit(&node);
  }
  for (const Value result : results) {
    if (result) search.visit(result.producer());
  }
  return std::move(search).order();
}

}  // namespace opfit
