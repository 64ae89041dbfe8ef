#include "passes/layout/region.h"

#include "passes/layout/axes.h"

namespace opfit {

Region::Region(Value start, const Perm& perm, const Admit& admit) {
  std::vector<std::pair<Value, Perm>> queue;
  ValueSet reached;
  const auto reach = [&](Value x, const Perm& by) {
    if (!by.is_identity() && !is_weights(x) && reached.insert(x).second) queue.emplace_back(x, by);
  };
  const auto is_candidate = [&](const Node* node) {
    return node != nullptr && node->is_core() && !indices_.contains(node) && !transposition(*node);
  };
  const auto join = [&](Node* node, const std::optional<Propagation>& propagation) {
    if (!propagation || !admit(*node, *propagation)) return;
    indices_.emplace(node, static_cast<int>(members_.size()));
    members_.push_back({node, *propagation});
    for (size_t i = 0; i < data_input_count(*node); ++i) reach(node->input(i), propagation->in);
    for (const Value output : node->outputs) reach(output, propagation->out);
  };

  reach(start, perm);
  for (size_t i = 0; i < queue.size(); ++i) {
    const auto [x, by] = queue[i];
    if (is_candidate(x.producer())) join(x.producer(), propagate_from_output(*x.producer(), by));
    for (Node* user : x.users()) {
      if (is_candidate(user)) join(user, propagate_from_input(*user, by));
    }
  }
}

int Region::index_of(const Node* node) const {
  const auto found = indices_.find(node);
  return found == indices_.end() ? -1 : found->second;
}

Values roots_around(const Node& node) {
  Values roots = node.outputs;
  for (size_t i = 0; i < data_input_count(node); ++i) {
    if (!is_weights(node.input(i))) roots.push_back(view_of(node.input(i)).root);
  }
  return roots;
}

}  // namespace opfit
