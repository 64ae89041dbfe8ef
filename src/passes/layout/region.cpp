#include "passes/layout/region.h"

#include "passes/layout/axes.h"

namespace opfit {

Region::Region(Value start, const Perm& perm, const Admit& admit) {
  std::vector<std::pair<Value, Perm>> queue;
  FlatSet<Value, ValueHash> reached;
  const auto reach = [&](Value x, const Perm& by) {
    if (!by.is_identity() && !is_weights(x) && reached.insert(x)) queue.emplace_back(x, by);
  };
  const auto is_candidate = [&](const Node* node) {
    return node != nullptr && node->is_core() && !is_transposition(*node) && !indices_.contains(node);
  };
  const auto join = [&](Node* node, std::optional<Propagation> found) {
    if (!found || !admit(*node, *found)) return;
    indices_.try_emplace(node, static_cast<int>(members_.size()));
    const Propagation& propagation = members_.emplace_back(Member{node, *std::move(found)}).propagation;
    for (size_t i = 0; i < data_input_count(*node); ++i) reach(node->input(i), propagation.in);
    for (const Value output : node->outputs) reach(output, propagation.out);
  };

  reach(start, perm);
  for (size_t i = 0; i < queue.size(); ++i) {
    const auto [x, by] = std::move(queue[i]);
    if (is_candidate(x.producer())) join(x.producer(), propagate_from_output(*x.producer(), by));
    for (Node* user : x.users()) {
      if (is_candidate(user)) join(user, propagate_from_input(*user, by));
    }
  }
}

int Region::index_of(const Node* node) const {
  const int* found = indices_.find(node);
  return found ? *found : -1;
}

Values roots_around(const Node& node) {
  Values roots;
  roots.reserve(node.outputs.size() + node.inputs.size());
  roots = node.outputs;
  for (size_t i = 0; i < data_input_count(node); ++i) {
    if (!is_weights(node.input(i))) roots.push_back(root_of(node.input(i)));
  }
  return roots;
}

}  // namespace opfit
