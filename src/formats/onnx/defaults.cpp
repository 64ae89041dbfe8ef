#include "formats/onnx/defaults.h"

#include "formats/onnx/messages.h"
#include "formats/onnx/onnx.h"
#include "graph/patch.h"

namespace opfit::onnx {
namespace {

constexpr const char* kOwnDomain = "opfit";
constexpr const char* kHidingOp = "Default";

Values defaults_of(const Graph& graph) {
  Values used = graph.output_values();
  for (const Node* node : graph.nodes()) used.insert(used.end(), node->inputs.begin(), node->inputs.end());
  ValueSet seen;
  std::erase_if(used, [&](Value x) {
    return !x || !x.is_constant() || !x.data().extras.has(kInputDeclaration) || !seen.insert(x).second;
  });
  return used;
}

void hide(Graph& graph, Value x) {
  Type type = ValueInfoMessage(x.data().extras.text(kInputDeclaration), Dim::input_symbol).type;
  type.dtype = x.dtype();
  Node node;
  node.dialect = kDialect;
  node.domain = kOwnDomain;
  node.type = kHidingOp;
  node.has_effects = true;  // keeps it alive: callers may feed the input even if no layer reads it
  Patch patch;
  Node& hider = patch.append(std::move(node), {type});
  patch.prepend_to(graph);
  hider.output().data().name = x.name();
  graph.replace_uses(x, hider.output());
  graph.set_input(hider, 0, x);
}

}  // namespace

Strings hide_defaults(Graph& graph, const std::function<bool(Value)>& stays) {
  Strings frozen;
  for (const Value x : defaults_of(graph)) {
    if (stays(x)) {
      hide(graph, x);
    } else {
      x.data().extras.erase(kInputDeclaration);
      frozen.push_back(x.name());
    }
  }
  return frozen;
}

bool hides_default(const Node& node) { return node.domain == kOwnDomain && node.type == kHidingOp; }

// The writer finds constants through their users. So a default that has lost all users gets an unused Identity.
void reveal_defaults(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (!hides_default(*node)) continue;
    if (node->output().is_used()) {
      graph.replace_uses(node->output(), node->input(0));
      graph.erase(*node);
    } else {
      node->domain.clear();
      node->type = "Identity";
      node->output().data().name.clear();
    }
  }
}

}  // namespace opfit::onnx
