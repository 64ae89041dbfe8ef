#include <algorithm>
#include <map>

#include "formats/openvino/import/converters.h"

// Each variable becomes an input and an output that hold its difference from its initial value. So passing zeros resets
// the model. One that starts empty and grows, as a key-value cache does, is passed as it is.
namespace opfit::openvino {
namespace {

// Marks a layer that has gained inputs: the new graph input and, for an Assign, any initial value.
constexpr const char* kExposed = "@exposed";

Value initial_value(Builder& b, Value given) {
  if (const std::optional<double> number = known_scalar(given)) return b.scalar(*number);
  const std::optional<Tensor> values = known_values(given);
  require(values.has_value(), "the variable's initial value depends on the model's inputs");
  return b.constant(values->real());
}

bool is_empty(Value initial) { return initial && std::ranges::count(initial.shape(), 0) > 0; }

// The shape of a variable that starts empty: whatever is not a fixed size of its initial value may change.
Shape growing_shape(const Shape& initial) {
  Shape shape;
  for (const Dim size : initial) {
    shape.push_back(size == 0 ? Dim::symbol() : size.is_known() ? size : Dim::input_symbol());
  }
  return shape;
}

// A tensor that the file does not name is read with the name of its layer.
bool has_own_name(Value x) { return x.producer() && !x.name().empty() && x.name() != x.producer()->name; }

Outcome import_read_value(Builder& b, const Node& n) {
  if (!n.attributes.has(kExposed)) return refuse("a variable must be read once, and outside any body");
  const Value carried = n.inputs.back();
  const Value initial = n.inputs.size() > 1 ? n.input(0) : Value();
  if (is_empty(initial)) {
    carried.data().type = {DType::float32, growing_shape(initial.shape())};
    return b.cast(carried, initial.dtype());
  }
  // The shape that the file declares may be dynamic, or out of date.
  if (initial && initial.type().is_static()) carried.data().type.shape = initial.shape();
  if (!carried.type().is_static()) {
    return refuse("the variable has the shape {}; to become an input it needs a fixed one", carried.shape());
  }
  if (!initial) return b.cast(carried, n.output().dtype());
  return b.cast(known_scalar(initial) == 0 ? carried : b.plus(carried, initial_value(b, initial)), initial.dtype());
}

Outcome import_assign(Builder& b, const Node& n) {
  if (!n.attributes.has(kExposed)) return refuse("a variable must be read once and assigned once, outside any body");
  const Value next = b.cast(n.input(0), DType::float32);
  const Value carried = n.input(1);
  if (!agree(next.type(), carried.type())) {
    return refuse("the variable changes from {} to {}; to become an input it needs a fixed shape", carried.shape(),
                  next.shape());
  }
  const Value initial = n.optional_input(2);
  return !initial || is_empty(initial) || known_scalar(initial) == 0 ? next : b.minus(next, initial_value(b, initial));
}

}  // namespace

void expose_state(Model& model) {
  Graph& graph = model.graph;
  std::map<std::string, std::vector<Node*>> reads;
  std::map<std::string, std::vector<Node*>> assignments;
  const auto id_of = [](const Node* node) {
    const Attribute* id = node->attributes.find("variable_id");
    return id ? to_string(*id) : std::string();
  };
  const std::vector<Node*> nodes = graph.nodes();
  for (Node* node : nodes) {
    if (node->has_effects) (same_letters(node->type, "Assign") ? assignments : reads)[id_of(node)].push_back(node);
  }

  Strings taken;
  for (const auto* ports : {&graph.inputs(), &graph.outputs()}) {
    for (const Port& port : *ports) taken.push_back(port.name);
  }
  const auto fresh = [&](std::string name) {
    while (std::find(taken.begin(), taken.end(), name) != taken.end()) name += '_';
    return taken.emplace_back(name);
  };

  Strings pairs;
  bool may_grow = false;
  for (Node* read : nodes) {
    if (!read->has_effects || reads[id_of(read)] != std::vector{read} || read->outputs.size() != 1) continue;
    const std::string id = id_of(read);
    const Value initial = read->optional_input(0);
    const std::vector<Node*>& writes = assignments[id];
    const bool is_written_once = writes.size() == 1 && writes[0]->inputs.size() == 1;
    // Caches were ports before they were made state, and their tensors keep those names.
    const bool was_port = is_written_once && !read->output().type().is_static() && has_own_name(read->output()) &&
                          has_own_name(writes[0]->input(0));
    const std::string output_name = was_port ? writes[0]->input(0).name() : id + "_out";
    const Value carried = graph.add_input(read->output().type().with_dtype(DType::float32),
                                          fresh(was_port ? read->output().name() : id + "_in"));
    may_grow = may_grow || !read->output().type().is_static();
    graph.set_input(*read, initial ? 1 : 0, carried);
    read->attributes.set({kExposed, true});

    Value next = carried;
    if (is_written_once) {
      Node& assign = *writes[0];
      if (assign.outputs.empty())
        assign.outputs.emplace_back(graph.add_value(carried.type())).data().producer = &assign;
      next = assign.output();
      graph.replace_uses(next, assign.input(0));
      graph.set_input(assign, 1, carried);
      if (initial) graph.set_input(assign, 2, initial);
      assign.attributes.set({kExposed, true});
    }
    graph.add_output(next, fresh(output_name));
    pairs.push_back(fmt::format("{} to {}", graph.outputs().back().name, carried.name()));
  }
  if (pairs.empty()) return;
  graph.sort();
  constexpr size_t kMostListed = 8;
  if (pairs.size() > kMostListed) pairs = {pairs[0], pairs[1], "and so on in order"};
  model.notes.push_back(fmt::format(
      "The model's state became further inputs and outputs. Start with zeros{}, and after each call feed {}.",
      may_grow ? ", of length 0 where it grows" : "", join(pairs, ", ")));
}

OpConverters state_converters() { return {{"ReadValue", import_read_value}, {"Assign", import_assign}}; }

}  // namespace opfit::openvino
