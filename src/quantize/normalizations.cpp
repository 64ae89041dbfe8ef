#include "quantize/normalizations.h"

#include <unordered_set>

#include "passes/match.h"
#include "quantize/calibrate.h"

namespace opfit {
namespace {

bool is_plain_arithmetic(const Node& n) {
  return n.is_core() && (n.as<Binary>() || n.as<Reduce>() || n.as<Reshape>() || n.as<Transpose>());
}

}  // namespace

std::vector<const Node*> normalization_arithmetic(const Graph& graph) {
  std::vector<const Node*> found;
  for (const Node* node : graph.nodes()) {
    if (node->as<Unary>() && node->as<Unary>()->fn == UnaryFn::rsqrt) found.push_back(node);
  }
  std::unordered_set<const Node*> seen(found.begin(), found.end());
  const auto reach = [&](const Node* node) {
    if (node != nullptr && is_plain_arithmetic(*node) && seen.insert(node).second) found.push_back(node);
  };
  for (size_t next = 0; next < found.size();) {
    const Node& node = *found[next++];
    for (const Value input : node.inputs) {
      if (is_activation(input)) reach(input.producer());
    }
    for (const Node* user : node.output().users()) reach(user);
  }
  return found;
}

}  // namespace opfit
