#include <algorithm>
#include <cmath>

#include "formats/tflite/extras.h"
#include "formats/tflite/lower/tidy.h"
#include "formats/tflite/tflite.h"

namespace opfit::tflite {
namespace {

constexpr int64_t kFewestHalfWeights = 16;  // fewer save nothing, and are often epsilons that float16 would lose

// The weights as float16, if `which` covers them and none overflows.
std::optional<Tensor> compressed(const Tensor& weights, HalfWeights which) {
  if (weights.dtype() != DType::float32 || weights.count() < kFewestHalfWeights) return std::nullopt;
  const Tensor half = weights.cast(DType::float16);
  if (which == HalfWeights::exact) return half.cast(DType::float32) == weights ? std::optional(half) : std::nullopt;
  const std::span<const float> values = weights.values<float>();
  const bool overflows = std::any_of(values.data(), values.data() + values.size(),
                                     [](float value) { return value > 65504 || value < -65504; });
  return overflows ? std::nullopt : std::optional(half);
}

Node tflite_node(std::string type, Values inputs, Value output) {
  Node node;
  node.dialect = kDialect;
  node.type = std::move(type);
  node.inputs = std::move(inputs);
  node.outputs = {output};
  return node;
}

bool target_takes_half_weights(const LowerOptions& options) {
  if (!options.why_illegal) return true;
  Graph graph;
  const Value half = graph.add_constant(Tensor::zeros(DType::float16, {kFewestHalfWeights}));
  return !options.why_illegal(tflite_node("DEQUANTIZE", {half}, graph.add_value({DType::float32, half.shape()})));
}

void compress_weights(Graph& graph, HalfWeights which) {
  ValueMap<Value> widened;
  for (Node* node : graph.nodes()) {
    if (node->version != 0) continue;  // an unimported layer may need real constants
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const Value x = node->inputs[i];
      if (!x || !x.is_constant()) continue;
      const auto [entry, is_new] = widened.try_emplace(x, x);
      if (const std::optional<Tensor> half = is_new ? compressed(x.constant(), which) : std::nullopt) {
        entry->second = graph.add_value(x.type(), x.name().empty() ? "" : x.name() + "_dequantized");
        graph.append(tflite_node("DEQUANTIZE", {graph.add_constant(*half, x.name())}, entry->second)).sources =
            node->sources;
      }
      graph.set_input(*node, i, entry->second);
    }
  }
  graph.sort();
}

// Inserts a copy for each output that is an input, a constant or a repeat of another output. A tensor has only one
// name, and a runtime fills only the outputs that a node writes.
void give_outputs_own_nodes(Graph& graph, bool inputs_may_pass, const LowerOptions& options) {
  Lowering b(kFormat, options);
  std::vector<Port> ports = graph.outputs();
  ValueSet taken;
  for (size_t i = 0; i < ports.size(); ++i) {
    Value& x = ports[i].value;
    if (inputs_may_pass && i < graph.inputs().size() && x == graph.inputs()[i].value) continue;
    if (!x.producer() || !taken.insert(x).second) x = patterns::emit_copy(b, x);
  }
  b.append_to(graph);
  graph.set_outputs(std::move(ports));
}

void finish_graph(Graph& graph, std::string_view role, HalfWeights half_weights, const LowerOptions& options) {
  patterns::absorb_reinterpretations(graph, role.empty());
  patterns::spread_int8(graph);
  if (half_weights != HalfWeights::none) compress_weights(graph, half_weights);
  give_outputs_own_nodes(graph, role == "body_subgraph_index", options);
  graph.prune();
  for (Node* node : graph.nodes()) {
    if (node->version == 0) node->version = node->domain.empty() ? patterns::lowest_version(*node) : 1;
    node->version = std::max(node->version, patterns::lowest_safe_version(*node));
    for (const Body& body : node->bodies) finish_graph(*body.graph, body.name, half_weights, options);
  }
}

bool narrows_float64(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    found = found ||
            (node.type == "CAST" && node.input(0).dtype() == DType::float32 && node.output().dtype() == DType::float64);
  });
  return found;
}

}  // namespace

void finish(Model& model, const LowerOptions& options) {
  const bool keeps_half = options.half_weights == HalfWeights::none && model.half_weights;
  HalfWeights half_weights = keeps_half ? HalfWeights::exact : options.half_weights;
  if (half_weights == HalfWeights::exact && !target_takes_half_weights(options)) half_weights = HalfWeights::none;
  finish_graph(model.graph, "", half_weights, options);
  for (const Body& entry_graph : model.entry_points) finish_graph(*entry_graph.graph, "", half_weights, options);
  if (options.keeps_entry_points) {
    model.graph.extras.set({extra::kSignatureKeys, Strings{model.graph.name}});
    for (const Body& entry : model.entry_points) entry.graph->extras.set({extra::kSignatureKeys, Strings{entry.name}});
  }
  if (narrows_float64(model.graph)) {
    model.notes.emplace_back("TFLite has no float64 arithmetic, so float64 values are computed in float32.");
  }
}

}  // namespace opfit::tflite
