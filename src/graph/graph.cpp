#include "graph/graph.h"

#include <algorithm>
#include <unordered_set>

#include "support/error.h"
#include "support/flat_map.h"
#include "support/limits.h"

namespace opfit {
namespace {

Values values_of(const std::vector<Port>& ports) {
  Values values;
  for (const Port& port : ports) values.push_back(port.value);
  return values;
}

// Searches from both ends at once, since passes walk the graph in either direction and a constant can have many users.
void drop_user(Value value, const Node* user) {
  if (!value) return;
  std::vector<Node*>& users = value.data().users;
  for (size_t front = 0, back = users.size(); front < back; ++front, --back) {
    if (users[back - 1] == user || users[front] == user) {
      users.erase(users.begin() + static_cast<ptrdiff_t>(users[back - 1] == user ? back - 1 : front));
      return;
    }
  }
}

bool is_used(const Node& node) {
  return std::any_of(node.outputs.begin(), node.outputs.end(), [](Value value) { return value.is_used(); });
}

Shape symbols_of(const Node& node) {
  Shape symbols;
  if (node.is_core()) node.op.collect_symbols(symbols);
  for (const Value output : node.outputs) {
    for (const Dim dim : output.shape()) dim.collect_symbols(symbols);
  }
  return symbols;
}

// For each symbol, the first node that mentions it. Null if an input does.
std::unordered_map<Dim, const Node*, DimHash> definers_in(const Graph& graph) {
  std::unordered_map<Dim, const Node*, DimHash> definers;
  Shape input_symbols;
  for (const Port& port : graph.inputs()) {
    for (const Dim dim : port.value.shape()) dim.collect_symbols(input_symbols);
  }
  for (const Dim symbol : input_symbols) definers.emplace(symbol, nullptr);
  for (const Node* node : graph.nodes()) {
    for (const Dim symbol : symbols_of(*node)) definers.emplace(symbol, node);
  }
  return definers;
}

}  // namespace

Graph::Graph() = default;
Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;
Graph::~Graph() = default;

Graph Graph::clone() const {
  Graph copy;
  copy.name = name;
  copy.extras = extras;
  FlatMap<Value, Value, ValueHash> twins;
  twins.try_emplace(Value());
  const auto twin = [&](Value value) {
    const auto [entry, is_new] = twins.try_emplace(value);
    if (is_new) {
      const ValueData& data = value.data();
      entry = copy.add_value(data.type, data.name);
      entry.data().constant = data.constant;
      entry.data().extras = data.extras;
    }
    return entry;
  };
  const auto twin_ports = [&](std::vector<Port> ports) {
    for (Port& port : ports) port.value = twin(port.value);
    return ports;
  };

  copy.set_inputs(twin_ports(inputs_));
  for (Node node : nodes_) {
    for (Value& value : node.inputs) value = twin(value);
    for (Value& value : node.outputs) value = twin(value);
    for (Body& body : node.bodies) body.graph = std::make_shared<Graph>(body.graph->clone());
    copy.append(std::move(node));
  }
  copy.set_outputs(twin_ports(outputs_));
  return copy;
}

Value Graph::add_value(Type type, std::string name) {
  ++revision_;
  ValueData& data = *values_.emplace_back(std::make_unique<ValueData>());
  data.type = std::move(type);
  data.name = std::move(name);
  return Value(&data);
}

Value Graph::add_constant(Tensor tensor, std::string name) {
  const Value value = add_value(tensor.type(), std::move(name));
  value.data().constant = std::move(tensor);
  return value;
}

Value Graph::add_input(Type type, std::string name) {
  const Value value = add_value(std::move(type), name);
  inputs_.push_back({std::move(name), value});
  return value;
}

Node& Graph::append(Node node) {
  nodes_.push_back(std::move(node));
  link(std::prev(nodes_.end()));
  return nodes_.back();
}

void Graph::add_output(Value value, std::string name) {
  ++revision_;
  ++value.data().output_uses;
  outputs_.push_back({std::move(name), value});
}

void Graph::link(std::list<Node>::iterator position) {
  require(std::ssize(nodes_) <= limits::kNodes, "the graph has more than {} nodes", limits::kNodes);
  Node& node = *position;
  node.position = position;
  ++revision_;
  if (order_.size() + 1 == nodes_.size() && &node == &nodes_.back()) {
    order_.push_back(&node);
  } else {
    order_.clear();
  }
  for (const Value input : node.inputs) {
    if (input) input.data().users.push_back(&node);
  }
  for (const Value output : node.outputs) output.data().producer = &node;
}

void Graph::unlink(Node& node) {
  for (const Value input : node.inputs) drop_user(input, &node);
  node.erased = true;
  ++revision_;
  order_.clear();
  erased_.splice(erased_.end(), nodes_, node.position);
}

void Graph::sort() {
  enum class Mark : uint8_t { unseen, open, placed };
  FlatMap<const Node*, Mark> marks;
  std::vector<std::pair<Node*, size_t>> stack;  // a node, and the next of its inputs to look at
  const auto visit = [&](Node* node) {
    Mark& mark = marks[node];
    if (mark == Mark::open) bad_input("the graph has a cycle through {} \"{}\"", node->op_name(), node->name);
    if (mark == Mark::placed) return;
    mark = Mark::open;
    stack.emplace_back(node, 0);
  };
  const std::vector<Node*> roots = nodes();
  ++revision_;
  order_.clear();
  std::vector<Node*> sorted;
  sorted.reserve(roots.size());
  for (Node* root : roots) {
    visit(root);
    while (!stack.empty()) {
      Node* node = stack.back().first;
      if (const size_t next = stack.back().second++; next < node->inputs.size()) {
        if (const Value input = node->inputs[next]; input && input.producer()) visit(input.producer());
      } else {
        marks[node] = Mark::placed;
        nodes_.splice(nodes_.end(), nodes_, node->position);
        sorted.push_back(node);
        stack.pop_back();
      }
    }
  }
  order_ = std::move(sorted);
}

Values Graph::input_values() const { return values_of(inputs_); }

Values Graph::output_values() const { return values_of(outputs_); }

void Graph::set_inputs(std::vector<Port> ports) {
  ++revision_;
  inputs_ = std::move(ports);
}

void Graph::set_outputs(std::vector<Port> ports) {
  ++revision_;
  for (const Port& port : outputs_) --port.value.data().output_uses;
  outputs_ = std::move(ports);
  for (const Port& port : outputs_) ++port.value.data().output_uses;
}

std::vector<Node*> Graph::nodes() const {
  if (!order_.empty()) return order_;
  std::vector<Node*> all;
  all.reserve(nodes_.size());
  for (const Node& node : nodes_) all.push_back(&*node.position);
  return all;
}

void Graph::set_input(Node& node, size_t index, Value value) {
  ++revision_;
  if (index >= node.inputs.size()) node.inputs.resize(index + 1);
  drop_user(node.inputs[index], &node);
  node.inputs[index] = value;
  if (value) value.data().users.push_back(&node);
}

void Graph::replace_uses(Value old_value, Value new_value) {
  if (old_value == new_value) return;
  ++revision_;
  ValueData& from = old_value.data();
  ValueData& to = new_value.data();
  for (Node* user : from.users) {
    std::replace(user->inputs.begin(), user->inputs.end(), old_value, new_value);
    to.users.push_back(user);
  }
  from.users.clear();
  if (from.output_uses == 0) return;
  for (Port& port : outputs_) {
    if (port.value == old_value) port.value = new_value;
  }
  to.output_uses += from.output_uses;
  from.output_uses = 0;
}

void Graph::erase(Node& node) {
  for (std::vector<Node*> doomed{&node}; !doomed.empty();) {
    Node& next = *doomed.back();
    doomed.pop_back();
    if (next.erased) continue;
    unlink(next);
    for (const Value input : next.inputs) {
      Node* producer = input ? input.producer() : nullptr;
      if (producer && producer->is_core() && !producer->op.traits().defines_symbols && !is_used(*producer)) {
        doomed.push_back(producer);
      }
    }
  }
}

void Graph::prune() {
  if (order_.empty()) order_ = nodes();
  const auto is_unused = [](const Node* node) { return !is_used(*node) && !has_effects(*node); };
  if (std::ranges::any_of(order_, is_unused)) {
    const auto definers = definers_in(*this);
    std::unordered_set<const Node*> needed;
    std::vector<Node*> all = order_;
    for (size_t i = all.size(); i-- > 0;) {
      if (is_unused(all[i]) && !needed.contains(all[i])) {
        unlink(*all[i]);
      } else if (!definers.empty()) {
        for (const Dim symbol : symbols_of(*all[i])) needed.insert(definers.at(symbol));
      }
    }
    std::erase_if(all, [](const Node* node) { return node->erased; });
    order_ = std::move(all);
  }
  for (const Node* node : order_) {
    for (const Body& body : node->bodies) body.graph->prune();
  }
  if (pruned_revision_ == revision_) return;
  drop_unused_values();
  erased_.clear();
  pruned_revision_ = revision_;
}

void Graph::drop_unused_values() {
  const Values inputs = input_values();
  const ValueSet kept(inputs.begin(), inputs.end());
  for (const Value input : inputs) {
    if (input.producer() && input.producer()->erased) input.data().producer = nullptr;
  }
  std::erase_if(values_, [&](const std::unique_ptr<ValueData>& data) {
    const Value value(data.get());
    if (data->producer && data->producer->erased) data->producer = nullptr;
    return !data->producer && !value.is_used() && !kept.contains(value);
  });
}

bool has_effects(const Node& node) {
  bool found = node.has_effects;
  for (const Body& body : node.bodies) {
    for_each_node(*body.graph, [&](const Node& inner) { found = found || inner.has_effects; });
  }
  return found;
}

void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit) {
  visit(graph);
  for (const Node* node : graph.nodes()) {
    for (const Body& body : node->bodies) for_each_graph(*body.graph, visit);
  }
}

void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const Node* node : graph.nodes()) {
    visit(*node);
    for (const Body& body : node->bodies) for_each_node(*body.graph, visit);
  }
}

}  // namespace opfit
