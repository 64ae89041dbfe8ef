#include "graph/patch.h"

#include <algorithm>

#include "graph/build_order.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace opfit {
namespace {

void merge(Sources& sources, const Sources& more) {
  constexpr size_t kMost = 16;  // without a limit, folding a long chain would take quadratic time
  for (const auto& source : more) {
    if (sources.size() < kMost && std::find(sources.begin(), sources.end(), source) == sources.end()) {
      sources.push_back(source);
    }
  }
}

void give_sources(Node& node, const Sources& sources) {
  if (node.sources.empty()) node.sources = sources;
  for (const Body& body : node.bodies) {
    for (Node* inner : body.graph->nodes()) give_sources(*inner, sources);
  }
}

void move_to_end(std::list<Node>& nodes, const std::vector<Node*>& ordered) {
  for (const Node* node : ordered) nodes.splice(nodes.end(), nodes, node->position);
}

// Orders all of a patch's nodes: what `results` need, and then what nothing reads.
void order_all(std::list<Node>& nodes, Values results) {
  ValueSet read;
  for (const Node& node : nodes) read.insert(node.inputs.begin(), node.inputs.end());
  for (const Node& node : nodes) {
    std::ranges::copy_if(node.outputs, std::back_inserter(results), [&](Value y) { return !read.contains(y); });
  }
  move_to_end(nodes, in_build_order(nodes, results));
}

}  // namespace

Patch::Patch() = default;
Patch::Patch(Patch&& other) noexcept = default;
Patch& Patch::operator=(Patch&& other) noexcept = default;
Patch::~Patch() = default;

Value Patch::add_value(Type type, std::string name) {
  constexpr size_t kUsualValues = 8;
  if (values_.empty()) values_.reserve(kUsualValues);
  ValueData& data = *values_.emplace_back(std::make_unique<ValueData>());
  data.type = std::move(type);
  data.name = std::move(name);
  return Value(&data);
}

Value Patch::constant(Tensor tensor, std::string name) {
  const Value value = add_value(tensor.type(), std::move(name));
  value.data().constant = std::move(tensor);
  return value;
}

Node& Patch::append(Node node, Types outputs) {
  Node& added = nodes_.emplace_back(std::move(node));
  added.position = std::prev(nodes_.end());
  added.erased = false;
  if (added.sources.empty()) added.sources = sources_;
  added.outputs.clear();
  for (Type& type : outputs) added.outputs.emplace_back(add_value(std::move(type), {})).data().producer = &added;
  return added;
}

std::vector<Node*> Patch::nodes_for(const Values& results) const { return in_build_order(nodes_, results); }

std::vector<Node*> Patch::replace(Graph& graph, Node& node, const Values& results) {
  for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
    if (!results[i] || agree(node.outputs[i].type(), results[i].type())) continue;
    decline("{}{} cannot stand in for {}{}", results[i].encoding(), results[i].shape(), node.outputs[i].encoding(),
            node.outputs[i].shape());
  }
  return supersede(graph, node, results);
}

std::vector<Node*> Patch::supersede(Graph& graph, Node& node, const Values& results) {
  poll_interrupt();
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    require(!node.outputs[i].is_used() || (i < results.size() && results[i]), "its output {} is not supported", i);
  }

  const std::vector<Node*> needed = nodes_for(results);
  for (Node& each : nodes_) each.erased = true;
  for (Node* each : needed) each->erased = false;
  move_to_end(nodes_, needed);
  for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
    if (!results[i]) continue;
    Node* producer = results[i].producer();
    const bool is_new = producer ? std::find(needed.rbegin(), needed.rend(), producer) != needed.rend()
                                 : results[i].is_constant() && !results[i].is_used();
    if (!is_new || !results[i].name().empty()) continue;
    results[i].data().name = node.outputs[i].name();
    if (i == 0 && producer && producer->name.empty()) producer->name = node.name;
  }

  std::vector<Node*> added = splice(graph, node.position);
  for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
    if (results[i]) graph.replace_uses(node.outputs[i], results[i]);
  }
  graph.erase(node);

  Sources sources;
  for (auto gone = node.position; gone != graph.erased_.end(); ++gone) merge(sources, gone->sources);
  for (Node* each : added) give_sources(*each, sources);
  return added;
}

std::vector<Node*> Patch::splice(Graph& graph, std::list<Node>::iterator before) {
  std::vector<Node*> added;
  ++graph.revision_;
  std::ranges::move(values_, std::back_inserter(graph.values_));
  values_.clear();
  while (!nodes_.empty()) {
    const auto next = nodes_.begin();
    if (next->erased) {  // kept until the graph is pruned, since its values point to it
      graph.erased_.splice(graph.erased_.end(), nodes_, next);
      continue;
    }
    graph.nodes_.splice(before, nodes_, next);
    graph.link(next);
    added.push_back(&*next);
  }
  return added;
}

void Patch::prepend_to(Graph& graph) {
  order_all(nodes_, {});
  splice(graph, graph.nodes_.begin());
}

void Patch::append_to(Graph& graph) {
  order_all(nodes_, {});
  splice(graph, graph.nodes_.end());
}

Value Patch::input(Type type, std::string name) {
  const Value value = add_value(std::move(type), name);
  inputs_.push_back({std::move(name), value});
  return value;
}

Graph Patch::finish(const std::vector<Port>& outputs) {
  ValueSet own{Value()};
  for (const auto& data : values_) own.emplace(data.get());
  ValueMap<Value> copies;
  const auto adopt = [&](Value& value) {
    if (own.contains(value)) return;
    require(value.is_constant(), "a subgraph reads a value that it was not given");
    const auto [copy, is_new] = copies.try_emplace(value);
    if (is_new) {
      copy->second = constant(value.constant(), value.name());
      copy->second.data().extras = value.data().extras;
    }
    value = copy->second;
  };
  for (Node& node : nodes_) std::for_each(node.inputs.begin(), node.inputs.end(), adopt);
  std::vector<Port> ports = outputs;
  Values results;
  for (Port& port : ports) {
    adopt(port.value);
    results.push_back(port.value);
  }

  Graph graph;
  order_all(nodes_, results);
  splice(graph, graph.nodes_.end());
  graph.set_inputs(std::move(inputs_));
  graph.set_outputs(std::move(ports));
  graph.prune();
  return graph;
}

Graph Patch::finish(const Values& outputs) {
  std::vector<Port> ports;
  for (const Value value : outputs) {
    const bool is_named =
        value.producer() != nullptr && !value.name().empty() &&
        std::none_of(ports.begin(), ports.end(), [&](const Port& p) { return p.name == value.name(); });
    ports.push_back({is_named ? value.name() : fmt::format("output_{}", ports.size()), value});
  }
  return finish(ports);
}

Outcome Outcome::refusal(std::string why) {
  Outcome outcome(Values{});
  outcome.refused = true;
  outcome.reason = std::move(why);
  return outcome;
}

Outcome Outcome::instead_of(Node& last, Values results) {
  Outcome outcome(std::move(results));
  outcome.replaced = &last;
  return outcome;
}

Outcome attempt(const std::function<Outcome()>& rule) {
  try {
    return rule();
  } catch (const Refusal& refusal) {
    return Outcome::refusal(refusal.what());
  }
}

}  // namespace opfit
