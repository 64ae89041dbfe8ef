#include "passes/boundary.h"

namespace opfit {

void adapt_input(Graph& graph, size_t index, const Type& type, const Adapter& adapt) {
  std::vector<Port> ports = graph.inputs();
  const Value old = ports.at(index).value;
  const Value fresh = graph.add_value(type, old.name());
  Builder b;
  const Value adapted = adapt(b, fresh);
  require(agree(adapted.type(), old.type()), "input \"{}\" would reach the model as {}, not as {}", ports[index].name,
          adapted.type(), old.type());
  b.prepend_to(graph);
  graph.replace_uses(old, adapted);
  ports[index].value = fresh;
  graph.set_inputs(std::move(ports));
}

void adapt_output(Graph& graph, size_t index, const Adapter& adapt) {
  std::vector<Port> ports = graph.outputs();
  Value& value = ports.at(index).value;
  Builder b;
  if (value.producer() != nullptr) b.set_sources(value.producer()->sources);
  value = adapt(b, value);
  b.append_to(graph);
  graph.set_outputs(std::move(ports));
}

}  // namespace opfit
