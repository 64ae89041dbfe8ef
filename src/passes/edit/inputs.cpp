#include <algorithm>

#include "passes/edit.h"
#include "support/limits.h"

namespace opfit {

void set_input_shape(Graph& graph, std::string_view input, const Ints& sizes) {
  const Port& port = graph.inputs()[input_index(graph, input)];
  Type& type = port.value.data().type;
  if (std::ssize(sizes) > limits::kRank || (type.ranked && type.rank() != std::ssize(sizes))) {
    bad_input("input \"{}\" is {}, so its shape cannot be {}", port.name, type, sizes);
  }
  Shape shape;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const bool was_dynamic = type.ranked && !type.shape[axis].is_known();
    if (sizes[axis] >= 0) {
      shape.emplace_back(sizes[axis]);
    } else {
      shape.push_back(was_dynamic ? type.shape[axis] : Dim::input_symbol());
    }
  }
  type.shape = std::move(shape);
  type.ranked = true;
}

void freeze_input(Graph& graph, std::string_view input, const Tensor& value) {
  std::vector<Port> ports = graph.inputs();
  const auto port = ports.begin() + static_cast<ptrdiff_t>(input_index(graph, input));
  const Type type =
      port->value.type().ranked ? port->value.type() : port->value.type().with_shape(to_shape(value.shape()));
  if (!is_known(type.shape) || !is_computable(type.dtype)) {
    bad_input("input \"{}\" is {}; only numbers of a fixed shape can be given a value", port->name, type);
  }
  const Ints shape = to_ints(type.shape);
  if (value.count() != 1 && value.count() != element_count(shape)) {
    bad_input("input \"{}\" is {}, but {} values are given", port->name, type, value.count());
  }
  if (!is_float(type.dtype) && !std::ranges::equal(value.cast(type.dtype).floats(), value.floats())) {
    bad_input("input \"{}\" is {}, so it cannot hold {}", port->name, type.encoding(), value);
  }
  const Tensor filled = value.count() == 1 ? value.strided(shape, Ints(shape.size(), 0), 0) : value.reshaped(shape);
  graph.replace_uses(port->value,
                     graph.add_constant(filled.cast(type.dtype).with_quantization(type.quantization), port->name));
  ports.erase(port);
  graph.set_inputs(std::move(ports));
}

}  // namespace opfit
