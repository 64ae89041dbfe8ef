#include "formats/common/unique_names.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/import/structure.h"

// Each variable that is assigned becomes an input and an output that hold its difference from its stored value. So
// passing zeros resets the model.
namespace opfit::tensorflow::importing {
namespace {

Value offset(Builder& b, Value x, const Tensor& start, BinaryFn fn) {
  if (start.uniform() == 0.0) return x;
  if (start.dtype() == DType::boolean) return b.binary(BinaryFn::not_equal, x, b.constant(start));
  return b.binary(fn, x, b.constant(start));
}

}  // namespace

std::function<void()> expose_state(Model& model) {
  Graph& graph = model.graph;
  UniqueNames names;
  for (const Port& port : graph.inputs()) names.claim(port.name);
  for (const Port& port : graph.outputs()) names.claim(port.name);

  Tensors starts;
  for (Node* n : graph.nodes()) {
    if (n->erased || !n->attributes.has(kNewState)) continue;
    const Value variable = n->input(0);
    Node* declaration = variable.producer();
    n->has_effects = false;
    if (declaration == nullptr) continue;  // a cut made it an input
    const Tensor start = declaration->input(0).constant();
    require(is_computable(start.dtype()), "the state \"{}\" is {}, which is not supported", declaration->name,
            start.dtype());
    graph.add_output(n->input(1), names.like(declaration->name + "_out"));
    Builder b;
    const Value first =
        offset(b, graph.add_input(start.type(), names.like(declaration->name + "_in")), start, BinaryFn::add);
    b.supersede(graph, *declaration, {first});
    starts.push_back(start);
  }
  if (starts.empty()) return [] {};
  model.notes.push_back(fmt::format(
      "The model keeps state between calls. It is now the last {0} of the inputs and the last {0} of the outputs: "
      "pass zeros at first, and then what the previous call returned.",
      starts.size()));

  return [&graph, starts] {
    Builder b;
    std::vector<Port> ports = graph.outputs();
    for (size_t i = 0; i < starts.size(); ++i) {
      Port& port = ports[ports.size() - starts.size() + i];
      require(agree(port.value.type(), starts[i].type()), "the state \"{}\" changes from {} to {}", port.name,
              starts[i].type(), port.value.type());
      port.value = offset(b, b.reshape(port.value, to_shape(starts[i].shape())), starts[i], BinaryFn::sub);
    }
    b.append_to(graph);
    graph.set_outputs(std::move(ports));
  };
}

}  // namespace opfit::tensorflow::importing
