#include <algorithm>
#include <unordered_set>
#include <utility>

#include "passes/edit.h"
#include "passes/edit/names.h"
#include "support/words.h"

namespace opfit {
namespace {

using Ports = std::vector<Port>;

// Finds the tensors that a name on the command line stands for.
class Finder {
 public:
  explicit Finder(const Graph& graph) : nodes_(graph.nodes()) {
    for (const Ports* ports : {&graph.inputs(), &graph.outputs()}) {
      for (const Port& port : *ports) tensors_.push_back({port.name, port.value, port.extras});
    }
    for (const Node* node : nodes_) add(node->outputs);
    for (const Node* node : nodes_) add(node->inputs);
  }

  Ports find(const Strings& names, bool as_inputs) const {
    Ports ports;
    for (const std::string& name : names) {
      for (const Port& port : find(name, as_inputs)) {
        if (std::ranges::count(ports, port.value, &Port::value) == 0) ports.push_back(port);
      }
    }
    return ports;
  }

 private:
  void add(const Values& values) {
    for (const Value x : values) {
      if (x) tensors_.push_back({x.name(), x});
    }
  }

  const Node* layer(std::string_view name) const {
    const auto found = std::ranges::find(nodes_, name, [](const Node* node) -> std::string_view { return node->name; });
    return found == nodes_.end() || name.empty() ? nullptr : *found;
  }

  const Port* tensor(std::string_view name) const { return name.empty() ? nullptr : find_port(tensors_, name); }

  // "layer:1" or "1:layer"
  Value numbered(std::string_view name) const {
    const auto at = [](const Values& values, std::optional<int64_t> index) {
      return index && *index >= 0 && *index < std::ssize(values) ? values[*index] : Value();
    };
    const size_t first = name.find(':');
    const size_t last = name.rfind(':');
    if (first == std::string_view::npos) return {};
    if (const Node* node = layer(name.substr(0, last))) return at(node->outputs, parse_integer(name.substr(last + 1)));
    if (const Node* node = layer(name.substr(first + 1))) return at(node->inputs, parse_integer(name.substr(0, first)));
    return {};
  }

  Ports find(const std::string& name, bool as_inputs) const {
    if (const Port* port = tensor(name)) return {{name, port->value, port->extras}};
    Values values;
    if (const Node* node = layer(name)) {
      values = as_inputs ? node->inputs : node->outputs;
      std::erase_if(values, [](Value x) { return !x || x.is_constant(); });
      if (values.empty()) bad_input("layer \"{}\" has no tensor at which to cut", name);
    } else if (const Value x = numbered(name)) {
      values = {x};
    } else {
      no_such_name("tensor or layer", name, all_names());
    }
    Ports ports;
    for (const Value x : values) {
      ports.push_back({x.name().empty() ? fmt::format("{}:{}", name, ports.size()) : x.name(), x});
    }
    return ports;
  }

  Strings all_names() const {
    Strings names;
    for (const Port& port : tensors_) {
      if (!port.value.is_constant()) names.push_back(port.name);
    }
    for (const Node* node : nodes_) names.push_back(node->name);
    return names;
  }

  std::vector<Node*> nodes_;
  Ports tensors_;
};

// The type that the file declares for `x`, completed by `lookup` where it is unknown or dynamic.
Type type_at(Value x, const TypeLookup& lookup) {
  Type type = x.type();
  if ((type.is_complete() && type.is_static()) || !lookup || x.producer() == nullptr) return type;
  const std::optional<Type> learnt = lookup(x.name());
  if (!learnt) return type;
  if (type.dtype == DType::unknown) type.dtype = learnt->dtype;
  if (learnt->ranked && !type.is_static()) {
    type.shape = learnt->shape;
    type.ranked = true;
  }
  return type;
}

Value new_input(Graph& graph, const Port& start, Type type) {
  if (type.dtype == DType::unknown) {
    bad_input("the model cannot start at \"{}\": the file does not say what type that tensor has", start.name);
  }
  for (Dim& size : type.shape) {
    if (!size.is_known()) size = Dim::input_symbol(size.is_symbol() ? size.label() : std::string());
  }
  const Value input = graph.add_value(std::move(type), start.name);
  ValueData& old = start.value.data();
  input.data().extras = std::exchange(old.extras, {});
  old.name.clear();  // its producer may still be needed for another output
  graph.replace_uses(start.value, input);
  return input;
}

// Nodes with side effects, such as writes to variables, are kept only if the outputs still depend on such a node.
void drop_unseen_effects(Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  std::unordered_set<const Node*> needed;
  for (const Value output : graph.output_values()) needed.insert(output.producer());
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!needed.contains(*node)) continue;
    if ((*node)->has_effects) return;
    for (const Value input : (*node)->inputs) {
      if (input) needed.insert(input.producer());
    }
  }
  for (Node* node : nodes) node->has_effects = false;
}

}  // namespace

void cut(Model& model, const Strings& start_at, const Strings& stop_at, const TypeLookup& lookup) {
  if (start_at.empty() && stop_at.empty()) return;
  Graph& graph = model.graph;
  const Finder finder(graph);
  Ports inputs = finder.find(start_at, true);
  const Ports outputs = finder.find(stop_at, false);
  Types input_types;
  Types output_types;
  for (const Port& port : inputs) input_types.push_back(type_at(port.value, lookup));
  for (const Port& port : outputs) output_types.push_back(type_at(port.value, lookup));

  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].value.data().type = output_types[i];
  if (!outputs.empty()) graph.set_outputs(outputs);
  const size_t asked_for = inputs.size();
  for (size_t i = 0; i < asked_for; ++i) {
    if (std::ranges::count(graph.inputs(), inputs[i].value, &Port::value) > 0) continue;
    inputs[i].value = new_input(graph, inputs[i], input_types[i]);
  }
  for (const Port& port : graph.inputs()) {
    if (std::ranges::count(inputs, port.value, &Port::value) == 0) inputs.push_back(port);
  }
  graph.set_inputs(inputs);
  drop_unseen_effects(graph);
  graph.prune();

  for (const Port& port : std::span(inputs).first(asked_for)) {
    if (!port.value.is_used()) bad_input("the model cannot start at \"{}\": no output depends on it", port.name);
  }
  std::erase_if(inputs, [](const Port& port) { return !port.value.is_used(); });
  graph.set_inputs(std::move(inputs));
}

}  // namespace opfit
