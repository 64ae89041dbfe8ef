#include "passes/rules.h"

#include <algorithm>

#include "ops/folding.h"
#include "ops/random.h"
#include "support/flat_map.h"

namespace opfit {
namespace {

constexpr int64_t kComparedElements = 16;  // larger constants are compared by identity, not by content
constexpr int kStepsPerNode = 256;         // so that a sweep ends even if rules should undo each other

bool is_compared_by_content(Value x) { return x.is_constant() && x.constant().count() <= kComparedElements; }

bool is_same_operand(Value a, Value b) {
  return a == b || (is_compared_by_content(a) && is_compared_by_content(b) && a.constant() == b.constant());
}

size_t operand_hash(Value x) {
  if (!is_compared_by_content(x)) return x.hash();
  const Bytes bytes = x.constant().bytes();
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

// For common subexpression elimination: the nodes seen so far, indexed by what they compute.
class SeenNodes {
 public:
  // An earlier node that computes the same. If there is none, this one is remembered.
  Node* twin_of(Node& node) {
    if (!may_have_twin(node)) return nullptr;
    size_t hash = std::hash<const void*>()(node.op.info());
    for (const Value input : node.inputs) hash = hash * 31 + operand_hash(input);
    const auto [first, is_new] = firsts_.try_emplace(hash, &node);
    if (is_new) return nullptr;
    if (!first->erased && are_twins(*first, node) && to_string(first->op) == to_string(node.op))
      return first;  // 0 is not -0

    std::vector<Node*>& candidates = others_[hash * 31 + std::hash<std::string>()(to_string(node.op))];
    std::erase_if(candidates, [](const Node* earlier) { return earlier->erased; });
    for (Node* earlier : candidates) {
      if (are_twins(*earlier, node)) return earlier;
    }
    candidates.push_back(&node);
    return nullptr;
  }

 private:
  // Nodes on constants alone are not merged, so that each layer keeps its own Dequantize of its weights.
  static bool may_have_twin(const Node& node) {
    if (!node.bodies.empty() || node.has_effects || node.as<Random>() || node.op.traits().defines_symbols) return false;
    return node.inputs.empty() || !std::ranges::all_of(node.inputs, &Value::is_constant);
  }

  static bool are_twins(const Node& a, const Node& b) {
    const auto is_at_boundary = [](const Node& n) { return std::ranges::any_of(n.outputs, &Value::is_output); };
    return a.op == b.op && std::ranges::equal(a.inputs, b.inputs, is_same_operand) &&
           a.output_types() == b.output_types() && !(is_at_boundary(a) && is_at_boundary(b));
  }

  // Few nodes share both their kind of op and their inputs, so only for those are the attributes hashed too.
  FlatMap<size_t, Node*> firsts_;
  FlatMap<size_t, std::vector<Node*>> others_;
};

// Applies the first rule that matches, and returns the new nodes; nullopt if none matches.
std::optional<std::vector<Node*>> apply_first(Graph& graph, Node& node, const Rules& rules) {
  for (const Rule& rule : rules) {
    if (rule.op != nullptr && rule.op != node.op.info()) continue;
    Builder b;
    const auto apply = [&] { return rule.apply(b, node); };
    const Outcome outcome = attempt(std::ref(apply));  // a std::function would allocate for a copy
    const auto can_stand_in = [](Value made, Value old) { return agree(old.type(), made.type()); };
    if (outcome && std::ranges::equal(outcome.values, node.outputs, can_stand_in)) return b.apply(graph, node, outcome);
  }
  return std::nullopt;
}

bool merge_with_twin(Graph& graph, Node& node, SeenNodes& seen) {
  Node* twin = seen.twin_of(node);
  if (twin == nullptr) return false;
  twin->sources.insert(twin->sources.end(), node.sources.begin(), node.sources.end());
  Builder().replace(graph, node, twin->outputs);
  return true;
}

}  // namespace

Outcome refold(Builder& b, const Node& n) {
  if (!n.bodies.empty() || !may_fold(n)) return Outcome::no_match();
  std::optional<Values> results = fold(b, n.op, n.inputs, infer_outputs(n.op, n.inputs, n.result_encoding()));
  if (!results) return Outcome::no_match();
  const Node* made = results->at(0).producer();
  if (made != nullptr && made->op.info() == n.op.info() && made->inputs == n.inputs) return Outcome::no_match();
  return *std::move(results);
}

bool sweep(Graph& graph, const Rules& rules) {
  SeenNodes seen;
  bool changed = false;
  std::vector<Node*> pending;
  for (Node* first : graph.nodes()) {
    pending.assign(1, first);
    for (int step = 0; step < kStepsPerNode && !pending.empty(); ++step) {
      Node& node = *pending.back();
      pending.pop_back();
      if (node.erased || !node.is_core()) continue;
      if (const auto made = apply_first(graph, node, rules)) {
        pending.insert(pending.end(), made->rbegin(), made->rend());
        changed = true;
      } else if (merge_with_twin(graph, node, seen)) {
        changed = true;
      }
    }
  }
  return changed;
}

}  // namespace opfit
