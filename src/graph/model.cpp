#include "graph/model.h"

#include <set>

#include "support/words.h"

namespace opfit {

Model Model::clone() const {
  Model copy{graph.clone(), origin, entry_points, extras, half_weights, notes};
  for (Body& entry_graph : copy.entry_points) entry_graph.graph = std::make_shared<Graph>(entry_graph.graph->clone());
  return copy;
}

Problem Problem::at(const Node& node, std::string reason, std::string fix) {
  Source layer = node.sources.empty() ? Source{.op = std::string(node.op_name()), .name = node.name} : *node.sources[0];
  if (layer.signature.empty()) layer.signature = signature_of(node);
  return {.layer = std::move(layer), .reason = std::move(reason), .fix = std::move(fix)};
}

void block_on(Problems problems, std::string_view failure, size_t layer_count) {
  if (problems.empty()) return;
  std::set<int> layers;
  for (const Problem& problem : problems) layers.insert(problem.layer.index);
  throw Blocked(fmt::format("{}: {} of {} {} blocked", failure, layers.size(), counted(layer_count, "layer"),
                            layers.size() == 1 ? "is" : "are"),
                std::move(problems));
}

}  // namespace opfit
