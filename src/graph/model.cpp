#include "graph/model.h"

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

}  // namespace opfit
