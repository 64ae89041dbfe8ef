#include "ops/builder.h"

#include <algorithm>

#include "ops/folding.h"

namespace opfit {
namespace {

Values append_core(Builder& b, const Op& op, const Values& inputs, Types outputs) {
  Node node;
  node.op = op;
  node.inputs = inputs;
  return b.append(std::move(node), std::move(outputs)).outputs;
}

// When a node that defined symbols is replaced, later nodes still use those symbols. Defines them again with AsDim.
void redefine_symbols(Builder& b, const Node& node, const Values& results) {
  if (node.is_core() && !node.op.traits().defines_symbols) return;
  if (const auto* as_dim = node.as<AsDim>()) {
    if (!results.empty() && results[0] && !results[0].made_by<AsDim>()) b.add_verbatim(*as_dim, {results[0]});
    return;
  }
  for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
    if (!results[i] || results[i].rank() != node.outputs[i].rank()) continue;
    for (int axis = 0; axis < results[i].rank(); ++axis) {
      const Dim old_size = node.outputs[i].dim(axis);
      const Dim new_size = results[i].dim(axis);
      if (old_size.is_symbol() && old_size != new_size) b.add_verbatim(AsDim{old_size}, {b.dim(new_size)});
    }
  }
}

}  // namespace

Values Builder::translate(const Graph& graph, const Values& inputs, const Translator& each_node) {
  require(inputs.size() == graph.inputs().size(), "a subgraph with {} inputs is given {}", graph.inputs().size(),
          inputs.size());
  ValueMap<Value> twins{{Value(), Value()}};
  for (size_t i = 0; i < inputs.size(); ++i) twins[graph.inputs()[i].value] = inputs[i];
  const auto twins_of = [&](Values values) {
    for (Value& value : values) {
      const auto [twin, is_new] = twins.try_emplace(value);
      if (is_new) {
        twin->second = constant(value.constant(), value.name());
        twin->second.data().extras = value.data().extras;
      }
      value = twin->second;
    }
    return values;
  };
  for (const Node* node : graph.nodes()) {
    const Values results = each_node(*this, *node, twins_of(node->inputs));
    for (size_t i = 0; i < std::min(results.size(), node->outputs.size()); ++i) twins[node->outputs[i]] = results[i];
  }
  return twins_of(graph.output_values());
}

Values Builder::add_all(const Op& op, const Values& inputs, const Encoding& result) {
  Types outputs = infer_outputs(op, inputs, result);
  if (std::optional<Values> folded = fold(*this, op, inputs, outputs)) return *std::move(folded);
  return append_core(*this, op, inputs, std::move(outputs));
}

Value Builder::add(const Op& op, const Values& inputs, const Encoding& result) {
  return add_all(op, inputs, result).at(0);
}

Values Builder::add_verbatim(const Op& op, const Values& inputs, const Encoding& result) {
  return append_core(*this, op, inputs, infer_outputs(op, inputs, result));
}

Values Builder::copy(const Node& node, const Values& inputs) {
  if (node.is_core() && !node.op.traits().defines_symbols && node.bodies.empty()) {
    Values results = add_all(node.op, inputs, node.result_encoding());
    Node* producer = results[0].producer();
    if (producer && producer->name.empty() && producer->op.info() == node.op.info() && producer->inputs == inputs) {
      producer->name = node.name;
      producer->sources = node.sources;
    }
    return results;
  }
  Node twin = node;
  twin.inputs = inputs;
  for (Body& body : twin.bodies) body.graph = std::make_shared<Graph>(body.graph->clone());
  const Types types = node.is_core() ? infer_outputs(node.op, inputs, {}) : node.output_types();
  Values results = append(std::move(twin), types).outputs;
  for (size_t i = 0; i < results.size(); ++i) results[i].data().extras = node.outputs[i].data().extras;
  return results;
}

Values Builder::inline_graph(const Graph& graph, const Values& inputs) {
  Bindings bindings;
  for (size_t i = 0; i < std::min(inputs.size(), graph.inputs().size()); ++i) {
    const Shape& formal = graph.inputs()[i].value.shape();
    require(inputs[i].rank() == std::ssize(formal), "a subgraph takes {}, not {}", formal, inputs[i].shape());
    for (int axis = 0; axis < inputs[i].rank(); ++axis) {
      if (formal[axis].is_symbol()) bindings.emplace(formal[axis], inputs[i].dim(axis));
    }
  }
  return translate(graph, inputs, [&](Builder& b, const Node& node, const Values& arguments) {
    require(node.is_core(), "a subgraph holds {}, which is not supported there", node.type);
    if (const auto* as_dim = node.as<AsDim>()) {
      bindings[as_dim->symbol] = b.to_dims(arguments[0], as_dim->symbol.low() >= 0)[0];
      return arguments;
    }
    Shape symbols;  // each inlined copy needs new symbols for the sizes known only at run time
    node.op.collect_symbols(symbols);
    for (const Dim symbol : symbols) {
      if (!bindings.contains(symbol)) bindings[symbol] = Dim::symbol();
    }
    Node bound = node;
    bound.op = node.op.substituted(bindings);
    return b.copy(bound, arguments);
  });
}

std::vector<Node*> Builder::apply(Graph& graph, Node& node, const Outcome& outcome) {
  Node& replaced = outcome.replaced ? *outcome.replaced : node;
  redefine_symbols(*this, replaced, outcome.values);
  return replace(graph, replaced, outcome.values);
}

bool is_weights(Value x) {
  return x.is_constant() || (x.made_by<Dequantize>() && x.producer()->input(0).is_constant());
}

Graph rebuilt(const Graph& graph, const Translator& translate) {
  Builder builder;
  std::vector<Port> inputs = graph.inputs();
  Values input_values;
  for (Port& port : inputs) {
    const Value twin = input_values.emplace_back(builder.input(port.value.type(), port.value.name()));
    twin.data().extras = port.value.data().extras;
    port.value = twin;
  }
  const Values results =
      builder.translate(graph, input_values, [&](Builder& b, const Node& node, const Values& arguments) {
        b.set_sources(node.sources);
        Values outputs = translate(b, node, arguments);
        redefine_symbols(b, node, outputs);
        for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i) {
          if (outputs[i] && outputs[i].name().empty()) outputs[i].data().name = node.outputs[i].name();
        }
        return outputs;
      });

  std::vector<Port> outputs = graph.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].value = results[i];
  Graph result = builder.finish(outputs);
  result.set_inputs(std::move(inputs));
  result.name = graph.name;
  result.extras = graph.extras;
  return result;
}

}  // namespace opfit
