#include "formats/common/import.h"

#include <algorithm>

#include "formats/common/import_observer.h"
#include "support/limits.h"

namespace opfit {
namespace {

constexpr std::string_view kUnknownOp = "opfit does not know this op";

bool has_typed_inputs(const Node& node) {
  return std::all_of(node.inputs.begin(), node.inputs.end(), [](Value x) { return !x || x.type().is_complete(); });
}

Outcome imported(Builder& b, const OpConverter& converter, const Node& node) {
  ImportObserver::show(node);
  Outcome outcome = attempt([&] { return converter.import_ops(b, node); });
  if (!outcome) return outcome.reason.empty() ? refuse("this form of the op is not supported") : outcome;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const bool is_given = i < outcome.values.size() && outcome.values[i];
    if (!is_given && node.outputs[i].is_used()) return refuse("its output {} is not supported", i);
  }
  return outcome;
}

void record_signature(const Node& node, const Values& results) {
  if (node.sources.empty()) return;
  Node typed;
  typed.inputs = node.inputs;
  typed.outputs = results;
  node.sources[0]->signature = signature_of(typed);
}

bool follows_from_inputs(const Shape& shape, const Node& node) {
  Shape available;
  for (const Value input : node.inputs) {
    for (const Dim size : input ? input.shape() : Shape()) size.collect_symbols(available);
  }
  Shape needed;
  for (const Dim size : shape) size.collect_symbols(needed);
  return std::ranges::all_of(needed, [&](Dim symbol) { return std::ranges::count(available, symbol) > 0; });
}

// Copies types from the op converter's `results` to the outputs of a node that stays unimported. Later nodes need them,
// but files often omit the shapes of a custom op's outputs, and never say how a dynamic size depends on the inputs.
void learn_shapes(const Node& node, const Values& results) {
  for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
    Type& declared = node.outputs[i].data().type;
    if (!results[i] || !follows_from_inputs(results[i].shape(), node)) continue;
    if (declared.dtype == DType::unknown) declared = results[i].type();
    if (declared.dtype == results[i].dtype()) declared = declared.with_shape(results[i].shape());
  }
}

class Nesting {
 public:
  Nesting() {
    require(depth < limits::kNesting, "subgraphs are nested more than {} deep", limits::kNesting);
    ++depth;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth; }

 private:
  static inline thread_local int depth = 0;
};

}  // namespace

Problems import_graph(Graph& graph, const FindConverter& find, const ImportOptions& options) {
  graph.prune();
  Problems problems;
  for (Node* node : graph.nodes()) {
    if (node->erased || node->is_core()) continue;
    const bool may_stay = options.same_format && (!options.may_stay || options.may_stay(*node));
    const OpConverter* converter = find(*node);
    if (converter == nullptr) {
      if (!may_stay) problems.push_back(Problem::at(*node, std::string(kUnknownOp)));
      continue;
    }
    if (!has_typed_inputs(*node)) {
      if (problems.empty() && !options.same_format) {
        problems.push_back(Problem::at(*node, "the file does not say what type or rank its input has",
                                       "Give the input's shape with --shape."));
      }
      continue;
    }

    Builder b;
    const Outcome outcome = imported(b, *converter, *node);
    if (!outcome) {
      if (!may_stay) problems.push_back(Problem::at(*node, outcome.reason));
      continue;
    }
    record_signature(*node, outcome.values);
    if (may_stay && (converter->stays_in_own_format || (options.should_stay && options.should_stay(*node)))) {
      learn_shapes(*node, outcome.values);
    } else {
      b.supersede(graph, *node, outcome.values);
    }
  }
  graph.prune();
  return problems;
}

Values import_body(Builder& b, const Graph& body, const Values& inputs, const FindConverter& find) {
  const Nesting nesting;
  Strings unknown;
  for (const Node* node : body.nodes()) {
    if (!node->is_core() && find(*node) == nullptr) unknown.push_back(Problem::at(*node, {}).layer.op);
  }
  std::sort(unknown.begin(), unknown.end());
  unknown.erase(std::unique(unknown.begin(), unknown.end()), unknown.end());
  require(unknown.empty(), "its subgraph holds ops that opfit does not know: {}", join(unknown, ", "));

  Values results = b.translate(body, inputs, [&](Builder& into, const Node& node, const Values& arguments) {
    into.set_sources(node.sources);
    if (node.is_core()) return into.copy(node, arguments);
    Node bound = node;
    bound.inputs = arguments;
    const Outcome outcome = imported(into, *find(node), bound);
    if (!outcome) {
      const Source layer = Problem::at(node, {}).layer;
      decline("in its subgraph, {} \"{}\": {}", layer.op, layer.name, outcome.reason);
    }
    return outcome.values;
  });
  b.set_sources({});
  return results;
}

}  // namespace opfit
