#include "target/inferred_types.h"

#include <algorithm>
#include <map>

#include "formats/common/import_observer.h"
#include "formats/formats.h"

namespace opfit {
namespace {

bool lacks_types(const Model& model) {
  return std::ranges::any_of(model.graph.nodes(), [&](const Node* node) {
    const auto is_untyped = [](Value x) { return x && !x.type().is_complete(); };
    return node->dialect == model.origin && std::ranges::any_of(node->inputs, is_untyped);
  });
}

// Each value that matters is the input of a node, or an output of the graph, whose type the file gives.
void copy_input_types(const Node& typed, const Node& untyped) {
  if (typed.type != untyped.type || typed.inputs.size() != untyped.inputs.size()) return;
  for (size_t i = 0; i < typed.inputs.size(); ++i) {
    const Value x = untyped.inputs[i];
    if (x && typed.inputs[i] && !x.type().is_complete()) x.data().type = typed.inputs[i].type();
  }
}

}  // namespace

std::optional<Model> with_inferred_types(const Model& model) {
  if (!lacks_types(model)) return std::nullopt;
  Model result = model.clone();
  Model imported = model.clone();

  // Importing replaces nodes, so each is recognised by a source of its own.
  std::map<std::shared_ptr<Source>, const Node*> counterparts;
  const std::vector<Node*> nodes = result.graph.nodes();
  size_t position = 0;
  for (Node* node : imported.graph.nodes()) {
    node->sources = {std::make_shared<Source>()};
    counterparts[node->sources[0]] = nodes[position++];
  }
  const ImportObserver observer([&](const Node& node) {
    const auto found = node.sources.empty() ? counterparts.end() : counterparts.find(node.sources[0]);
    if (found != counterparts.end()) copy_input_types(node, *found->second);
  });
  importer_of(model.origin).import_ops(imported, {});
  return result;
}

}  // namespace opfit
