#include "quantize/normalizations.h"

#include <unordered_set>

#include "passes/match.h"
#include "passes/rules.h"
#include "quantize/calibrate.h"

namespace opfit {
namespace {

bool is_plain_arithmetic(const Node& n) {
  return n.is_core() && (n.as<Binary>() || n.as<Reduce>() || n.as<Reshape>() || n.as<Transpose>());
}

Outcome as_product(Builder& b, const Binary& op, const Node& n) {
  const Value x = n.input(0);
  if (!is_float32(x)) return Outcome::no_match();
  if (op.fn == BinaryFn::pow && scalar_of(n.input(1)) == 2.0 && x.type() == n.output().type()) return b.times(x, x);
  if (op.fn != BinaryFn::div || !unary_node(n.input(1), UnaryFn::sqrt)) return Outcome::no_match();
  return b.times(x, b.unary(UnaryFn::rsqrt, source_of(n.input(1))));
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

void use_products_in_norms(Graph& graph) {
  if (sweep(graph, {rule<Binary, as_product>()})) graph.prune();
}

}  // namespace opfit
