#include "formats/common/lower.h"

#include <algorithm>

#include "formats/common/layer_names.h"
#include "formats/common/measure.h"
#include "formats/common/weight_copies.h"

namespace opfit {
namespace {

constexpr int kDeepestPattern = 8;

bool needs_pattern(const Node& node) { return node.is_core() && !node.as<Dims>() && !node.as<AsDim>(); }

struct LoweredNode {
  std::unique_ptr<Lowering> patch;  // null if no pattern applies
  Outcome outcome = Outcome::no_match();
};

class PatternMatcher {
 public:
  PatternMatcher(const Format& format, const LowerOptions& options) : format_(format), options_(options) {}

  // Applies the first lowering pattern whose new nodes can all be lowered in turn and, if there is a target, are
  // legal. If there is none, the outcome says why the most preferred one failed.
  LoweredNode lower_node(const Node& node, int depth = 0) const {
    if (depth > kDeepestPattern) return {nullptr, refuse("{} has no way to say {}", format_.dialect, node.op_name())};
    std::string reason;
    bool is_from_match = false;
    for (const LoweringPattern& lowering_pattern : format_.exporter->lowering_patterns()) {
      if (lowering_pattern.op != node.op.info()) continue;
      auto patch = std::make_unique<Lowering>(format_, options_);
      const Outcome outcome = attempt([&] { return lowering_pattern.lower_node(*patch, node); });
      const std::optional<std::string> fault = outcome ? fault_in(*patch, node, outcome, depth) : outcome.reason;
      if (!fault) return {std::move(patch), outcome};
      // Prefer the reason why a matching pattern's result was rejected to the reason why another pattern did not match.
      if (reason.empty() || (outcome && !is_from_match)) reason = *fault;
      is_from_match = is_from_match || outcome;
    }
    if (reason.empty()) reason = fmt::format("{} has no op for {}", format_.dialect, node.op_name());
    return {nullptr, Outcome::refusal(reason)};
  }

 private:
  std::optional<std::string> fault_in(const Lowering& patch, const Node& node, const Outcome& outcome,
                                      int depth) const {
    const Values& outputs = (outcome.replaced ? *outcome.replaced : node).outputs;
    for (size_t i = 0; i < std::min(outputs.size(), outcome.values.size()); ++i) {
      const Value result = outcome.values[i];
      if (result && !agree(result.type(), outputs[i].type())) {
        return fmt::format("it would give {}{} in place of {}{}", result.encoding(), result.shape(),
                           outputs[i].encoding(), outputs[i].shape());
      }
    }
    const std::vector<Node*> nodes = patch.nodes_for(outcome.values);
    for (const Node* made : nodes) {
      if (needs_pattern(*made)) {
        const LoweredNode inner = lower_node(*made, depth + 1);
        if (!inner.patch) return inner.outcome.reason;
      } else if (!made->is_core() && options_.why_illegal) {
        std::optional<std::string> why_illegal = options_.why_illegal(*made);
        if (why_illegal && !(options_.fused_among && options_.fused_among(nodes).contains(made))) return why_illegal;
      }
    }
    return std::nullopt;
  }

  const Format& format_;
  const LowerOptions& options_;
};

// Lowers the last node first, so that a pattern still sees core ops when it looks at the producers of its inputs.
Problems build_nodes(Graph& graph, const Format& format, const LowerOptions& options) {
  LowerOptions without_target = options;
  without_target.why_illegal = nullptr;
  const PatternMatcher strict(format, options);
  const PatternMatcher lenient(format, without_target);
  Problems problems;
  for (std::vector<Node*> waiting = graph.nodes(); !waiting.empty();) {
    Node& node = *waiting.back();
    waiting.pop_back();
    if (node.erased || !needs_pattern(node)) continue;
    LoweredNode lowered_node = strict.lower_node(node);
    if (!lowered_node.patch && options.why_illegal) lowered_node = lenient.lower_node(node);
    if (!lowered_node.patch) {
      problems.push_back(Problem::at(node, lowered_node.outcome.reason));
      continue;
    }
    for (Node* added : lowered_node.patch->apply(graph, node, lowered_node.outcome)) waiting.push_back(added);
  }
  std::reverse(problems.begin(), problems.end());
  return problems;
}

bool has_sizes(const Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  return std::any_of(nodes.begin(), nodes.end(), [](const Node* node) { return node->as<Dims>(); });
}

Problems lower_graph(Graph& graph, const Format& format, const LowerOptions& options) {
  Problems problems = build_nodes(graph, format, options);
  while (problems.empty() && has_sizes(graph)) {
    graph.prune();
    problems = measure_sizes(graph, format.size_dtype);
    if (problems.empty()) problems = build_nodes(graph, format, options);
  }
  if (!problems.empty()) return problems;
  for (Node* node : graph.nodes()) {
    if (!node->erased && node->as<AsDim>()) Patch().replace(graph, *node, {node->input(0)});
  }
  graph.prune();
  return {};
}

}  // namespace

Node& Lowering::emit_node(std::string_view type, Values inputs, Types outputs, Attributes attributes) {
  Node node;
  node.dialect = format_.dialect;
  node.type = type;
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
  return append(std::move(node), std::move(outputs));
}

Value Lowering::emit(std::string_view type, const Values& inputs, const Type& output, Attributes attributes) {
  return emit_node(type, inputs, Types(1, output), std::move(attributes)).output();
}

std::optional<std::string> why_not_lowered(const Node& node, const Format& format, const LowerOptions& options) {
  if (!needs_pattern(node)) return std::nullopt;
  const LoweredNode lowered_node = PatternMatcher(format, options).lower_node(node);
  return lowered_node.patch ? std::nullopt : std::optional(lowered_node.outcome.reason);
}

Problems lower(Model& model, const Format& format, const LowerOptions& options) {
  Problems problems;
  const auto lower_one = [&](Graph& graph) {
    for (Problem& problem : lower_graph(graph, format, options)) problems.push_back(std::move(problem));
  };
  const auto lower_all = [&] {
    for_each_graph(model.graph, lower_one);
    for (const Body& entry_graph : model.entry_points) for_each_graph(*entry_graph.graph, lower_one);
  };
  lower_all();
  if (!problems.empty()) return problems;

  merge_weight_copies(model);
  if (derive_weight_copies(model, format, options)) lower_all();
  format.exporter->finish(model, options);
  merge_weight_copies(model);  // again, for the float16 copies that `finish` made
  name_layers(model, *format.exporter);
  return problems;
}

}  // namespace opfit
