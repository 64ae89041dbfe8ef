#include <algorithm>
#include <set>

#include "formats/tensorflow/expand.h"
#include "formats/tensorflow/output_names.h"
#include "formats/tensorflow/regions.h"
#include "formats/tensorflow/tensorflow.h"
#include "formats/tensorflow/text_format.h"

namespace opfit::tensorflow {
namespace {

bool is_placeholder(const NodeDef& node) { return node.op == "Placeholder" || node.op == "PlaceholderV2"; }

// Up to version 21, an empty shape meant an unknown one. Freezing often loses the version, so a file in which some
// placeholder has another shape is taken to be newer.
bool empty_shape_is_unknown(const GraphDef& graph) {
  constexpr int64_t kLastSuchVersion = 21;
  return graph.producer <= kLastSuchVersion && std::ranges::none_of(graph.main.nodes, [](const NodeDef& node) {
           return is_placeholder(node) && !node.attributes.integers("shape", {-1}).empty();
         });
}

int64_t result_count(const NodeDef& node, Library& library) {
  if (const Function* called = library.called_by(node)) return std::ssize(called->results);
  if (node.op == "Const" || is_placeholder(node) || is_op(node, "Switch")) return 0;
  if (node.op.starts_with("FusedBatchNorm") || node.op.find("Concat") != std::string::npos || is_op(node, "Merge")) {
    return 1;  // the others are by-products
  }
  if (node.op.ends_with("While")) return std::ssize(node.inputs);
  if (node.op.ends_with("If") || node.op.ends_with("Case")) return std::ssize(node.attributes.texts("Tout"));
  return output_count(node);
}

// The nodes that another one reads or waits for. A sink is a node with no outputs.
std::set<std::string_view> needed_nodes(const Function& main, bool skips_sinks) {
  std::set<std::string_view> names;
  for (const NodeDef& node : main.nodes) {
    if (skips_sinks && output_count(node) == 0) continue;
    for (const Endpoint& input : node.inputs) names.insert(input.node);
    names.insert(node.after.begin(), node.after.end());
  }
  return names;
}

// The inputs are the placeholders that are read, and the outputs are the nodes that are not. All other nodes are kept
// too, since a cut may end at any of them.
void choose_ports(GraphDef& file, Graph& graph) {
  Function& main = file.main;
  std::set<std::string_view> read;
  for (const NodeDef& node : main.nodes) {
    for (const Endpoint& input : node.inputs) read.insert(input.node);
  }
  const bool is_old = empty_shape_is_unknown(file);
  for (const NodeDef& node : main.nodes) {
    if (!is_placeholder(node) || !read.contains(node.name)) continue;
    const Type type = placeholder_type(node);
    graph.add_input(is_old ? Type::unknown(type.dtype) : type, node.name);
    main.arguments.push_back({node.name});
  }

  const NodeIndex index(main);
  const Regions regions(main, index);
  std::vector<const NodeDef*> outermost;
  for (size_t i = 0; i < main.nodes.size(); ++i) {
    const NodeDef& node = main.nodes[i];
    if (regions.of_node(i) != Regions::kOutermost || is_placeholder(node)) continue;
    outermost.push_back(&node);
    main.effects.push_back(node.name);
  }
  // If the graph ends only in nodes with no outputs, such as PrintV2, its outputs are what those read.
  for (const bool skips_sinks : {false, true}) {
    const std::set<std::string_view> needed = needed_nodes(main, skips_sinks);
    for (const NodeDef* node : outermost) {
      const int64_t count = needed.contains(node->name) ? 0 : result_count(*node, file.library);
      for (int64_t output = 0; output < count; ++output) main.results.push_back({node->name, output});
    }
    if (!main.results.empty()) break;
  }
  require(!main.results.empty(), "it computes nothing");
}

Tensor no_stored_value(const std::string& /*node*/) {
  decline("the graph is not frozen, so it lacks this variable's value; freeze it, or save it as a SavedModel");
}

}  // namespace

Model read_frozen_graph(const MappedFile& file) {
  Model model{.origin = kDialect};
  report_damage(file, "a TensorFlow graph", [&] {
    const BinaryMessage message(file, first_word(file.text()) == "node", graph_def_from_text);
    GraphDef graph = parse_graph_def(message.bytes);
    choose_ports(graph, model.graph);
    const Values results = expand(graph.main, graph.library, no_stored_value, message.owner, model.graph);
    for (size_t i = 0; i < results.size(); ++i) model.graph.add_output(results[i], graph.main.results[i].name());
  });
  return model;
}

}  // namespace opfit::tensorflow
