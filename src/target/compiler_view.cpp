#include "target/compiler_view.h"

#include <algorithm>
#include <map>

#include "formats/common/import_observer.h"
#include "formats/common/quantized_layer.h"
#include "formats/formats.h"
#include "formats/op_schemas.h"
#include "ops/random.h"

namespace opfit {
namespace {

bool lacks_types(const Model& model, const Folding& folding) {
  const auto is_dynamic = [](Value x) { return x && !x.type().is_static(); };
  const auto is_vague = [](Value x) { return x && !x.type().is_complete(); };
  return std::ranges::any_of(model.graph.nodes(), [&](const Node* node) {
    return node->dialect == model.origin && (std::ranges::any_of(node->inputs, is_vague) ||
                                             (folding.shapes && std::ranges::any_of(node->outputs, is_dynamic)));
  });
}

// A compiler that folds shapes also works out the sizes that the file calls dynamic.
void learn_type(Value x, const Type& inferred, const Folding& folding) {
  if (!x.type().is_complete()) {
    x.data().type = inferred;
  } else if (folding.shapes && inferred.is_static() && !x.type().is_static()) {
    x.data().type = x.type().with_shape(inferred.shape);
  }
}

// Gives the values in `view` the types that importing finds. Returns the elements of those that become constants.
ValueMap<Tensor> learn_by_importing(Model& view, Dialect format, const Folding& folding) {
  Model imported = view.clone();

  // Importing replaces nodes, so each is recognised by a source of its own.
  std::map<std::shared_ptr<Source>, Node*> counterparts;
  const std::vector<Node*> nodes = view.graph.nodes();
  size_t position = 0;
  for (Node* node : imported.graph.nodes()) {
    node->sources = {std::make_shared<Source>()};
    counterparts[node->sources[0]] = nodes[position++];
  }

  // Each value that matters is the input of a node, or an output of the graph.
  ValueMap<Tensor> known;
  const auto learn = [&](const Values& typed, const Values& own) {
    for (size_t i = 0; i < own.size() && typed.size() == own.size(); ++i) {
      if (!own[i] || !typed[i]) continue;
      learn_type(own[i], typed[i].type(), folding);
      if (typed[i].is_constant()) known.emplace(own[i], typed[i].constant());
    }
  };
  const ImportObserver observer([&](const Node& node) {
    const auto found = node.sources.empty() ? counterparts.end() : counterparts.find(node.sources[0]);
    if (found != counterparts.end() && found->second->type == node.type) learn(node.inputs, found->second->inputs);
  });
  importer_of(format).import_ops(imported, {});
  if (folding.shapes) learn(imported.graph.output_values(), view.graph.output_values());

  // Random numbers are drawn at each run, whatever the inputs.
  for (const Node* node : imported.graph.nodes()) {
    if (!node->as<Random>() || node->sources.empty()) continue;
    if (const auto found = counterparts.find(node->sources[0]); found != counterparts.end())
      found->second->has_effects = true;
  }
  return known;
}

void forget_defaults(Graph& graph, const Importer& importer) {
  Values defaults;
  importer.hide_defaults(graph, [&](Value x) {
    defaults.push_back(x);
    return false;
  });
  for (const Value x : defaults) x.data().constant = {};
}

}  // namespace

std::unordered_set<const Node*> folded_layers(const Folding& folding, const Graph& graph) {
  std::unordered_set<const Node*> folded;
  if (!folding.constants) return folded;
  const auto is_known = [&](Value x) { return !x || x.is_constant() || folded.contains(x.producer()); };
  const auto is_foldable = [&](const Node& node) {
    if (node.is_core() || node.has_effects || !node.bodies.empty()) return false;
    if (!schema_of(node.dialect).ops.contains(node.type)) return false;  // no compiler can work out a custom op
    if (node.inputs.empty()) return kind_of(node) == OpKind::constant;
    if (kind_of(node) == OpKind::shape) {
      const Value x = node.inputs[0];
      if (folding.shapes && x && x.type().is_complete() && x.type().is_static()) return true;
    }
    // Compilers keep the layers that mark weights as quantized.
    return !is_quantized_layer(node) && std::ranges::all_of(node.inputs, is_known);
  };
  for (const Node* node : graph.nodes()) {
    if (is_foldable(*node)) folded.insert(node);
  }
  return folded;
}

std::optional<Model> as_compiler_sees(const Profile& target, const Model& model) {
  const Folding& folding = target.folding;
  const bool needs_types = target.infers_types && lacks_types(model, folding);
  if (!needs_types && !folding.constants) return std::nullopt;

  Model view = model.clone();
  ValueMap<Tensor> known;
  if (needs_types || !folded_layers(folding, view.graph).empty())
    known = learn_by_importing(view, target.format, folding);
  if (folding.constants && !folding.defaults) forget_defaults(view.graph, importer_of(target.format));
  for (const Node* layer : folded_layers(folding, view.graph)) {
    for (const Value y : layer->outputs) {
      if (const auto found = known.find(y); found != known.end()) y.data().constant = found->second;
    }
  }
  return view;
}

}  // namespace opfit
