#include "formats/common/layer_names.h"

#include <algorithm>
#include <cctype>

#include "formats/common/unique_names.h"
#include "support/words.h"

namespace opfit {
namespace {

// "CONV_2D", "Conv" and "GroupConvolution" are one family, as are "Gemm" and "FULLY_CONNECTED".
std::string op_family(std::string_view op) {
  std::string family = lowercase(op);
  std::erase(family, '_');
  if (family.find("conv") != std::string::npos && !family.starts_with("convert")) return "conv";
  const bool is_product = family.find("matmul") != std::string::npos || family == "gemm" || family == "fullyconnected";
  return is_product ? "matmul" : family;
}

// Among the source layers that were merged into `node`, the one of the same op family. Null if there is none.
const Source* own_layer(const Node& node) {
  if (!node.sources.empty() && node.sources[0]->op == node.type) return node.sources[0].get();
  const auto found =
      std::ranges::find(node.sources, op_family(node.type), [](const auto& layer) { return op_family(layer->op); });
  return found == node.sources.end() ? nullptr : found->get();
}

// Gives each node that has no source layer, because an edit or a pass added it, the sources of its first consumer, or
// else those of a producer.
void adopt_sources(const std::vector<Node*>& nodes) {
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (const Value x : (*node)->outputs) {
      if ((*node)->sources.empty() && !x.users().empty()) (*node)->sources = x.users().front()->sources;
    }
  }
  for (Node* node : nodes) {
    for (const Value x : node->inputs) {
      if (node->sources.empty() && x && x.producer()) node->sources = x.producer()->sources;
    }
  }
}

// TFLite lists every layer that was fused into one, which can take hundreds of letters. The first of them is enough.
std::string layer_name(const Node& node) {
  const Source* own = own_layer(node);
  const std::string& name = own ? own->name : node.sources.front()->name;
  return name.substr(0, name.find(';', 1));
}

void name_nodes(const std::vector<Node*>& nodes) {
  UniqueNames taken;
  std::vector<Node*> helpers;
  for (Node* node : nodes) {
    if (node->name.empty()) continue;
    if (own_layer(*node)) {
      taken.claim(node->name);
    } else {
      helpers.push_back(node);
    }
  }
  for (Node* node : helpers) {
    if (!taken.claim(node->name) && !node->sources.empty()) node->name.clear();
  }
  for (Node* node : nodes) {
    if (!node->name.empty() || node->sources.empty()) continue;
    const std::string layer = layer_name(*node);
    node->name = own_layer(*node) && taken.claim(layer) ? layer : layer + "/" + node->type;
  }
}

bool has_as_word(std::string_view text, std::string_view word) {
  const auto is_boundary = [&](size_t at) {
    return at >= text.size() || !std::isalnum(static_cast<unsigned char>(text[at]));
  };
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    if ((at == 0 || is_boundary(at - 1)) && is_boundary(at + word.size())) return true;
  }
  return false;
}

// For formats such as TFLite, where a layer is known by the name of its output. A tensor keeps its name. If that name
// does not already identify the source layer, it becomes "layer;name", which is how TFLite's own converter joins names.
void name_outputs(const std::vector<Node*>& nodes) {
  for (const Node* node : nodes) {
    if (node->sources.empty()) continue;
    for (const Value x : node->outputs) {
      std::string& name = x.data().name;
      const auto is_related = [&](const auto& layer) {
        return has_as_word(name, layer->name) || has_as_word(layer->name, name);
      };
      if (name.empty()) {
        name = layer_name(*node) + "/" + node->type;
      } else if (x == node->outputs.front() && std::ranges::none_of(node->sources, is_related)) {
        name = layer_name(*node) + ";" + name;
      }
    }
  }
}

}  // namespace

void name_layers(Model& model, const Exporter& exporter) {
  const auto name_graph = [&](Graph& graph) {
    const std::vector<Node*> nodes = graph.nodes();
    std::vector<Node*> added;
    std::ranges::copy_if(nodes, std::back_inserter(added), [](const Node* node) { return node->sources.empty(); });
    adopt_sources(added);
    (exporter.has_node_names ? name_nodes : name_outputs)(nodes);
    for (Node* node : added) node->sources.clear();  // reports must not blame a source layer for added nodes
  };
  for_each_graph(model.graph, name_graph);
  for (const Body& entry_graph : model.entry_points) for_each_graph(*entry_graph.graph, name_graph);
}

}  // namespace opfit
