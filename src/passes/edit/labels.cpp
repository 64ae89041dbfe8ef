#include "passes/edit/labels.h"

#include <algorithm>
#include <map>

namespace opfit {
namespace {

bool is_label(const Graph& graph, const std::string& name) {
  if (name.empty() || std::ranges::count(graph.inputs(), name, &Port::name) > 0) return false;
  return std::ranges::any_of(
      graph.inputs(), [&](const Port& port) { return std::ranges::count(port.value.shape(), name, &Dim::label) > 0; });
}

}  // namespace

std::vector<FixedShape> with_labels_resolved(const Graph& as_read, const std::vector<FixedShape>& shapes) {
  std::vector<FixedShape> resolved;
  std::map<std::string, int64_t> sizes;
  for (const FixedShape& shape : shapes) {
    if (!is_label(as_read, shape.input)) {
      resolved.push_back(shape);
    } else if (shape.sizes.size() == 1) {
      sizes[shape.input] = shape.sizes[0];
    } else {
      bad_input("\"{}\" is one dimension, so it takes one size and not {}", shape.input, shape.sizes);
    }
  }
  for (const Port& port : as_read.inputs()) {
    const Shape& declared = port.value.shape();
    if (std::ranges::none_of(declared, [&](Dim size) { return sizes.contains(size.label()); })) continue;
    auto own = std::ranges::find_if(resolved, [&](const FixedShape& shape) {
      return shape.input == port.name || (shape.input.empty() && as_read.inputs().size() == 1);
    });
    if (own == resolved.end()) {
      own = resolved.insert(own, {port.name});
      for (const Dim size : declared) own->sizes.push_back(size.is_known() ? size.value() : -1);
    }
    for (size_t axis = 0; axis < std::min(declared.size(), own->sizes.size()); ++axis) {
      const auto given = sizes.find(declared[axis].label());
      if (given != sizes.end() && own->sizes[axis] < 0) own->sizes[axis] = given->second;
    }
  }
  return resolved;
}

void set_input_shapes(Graph& as_read, const std::vector<FixedShape>& shapes) {
  for (const FixedShape& shape : with_labels_resolved(as_read, shapes))
    set_input_shape(as_read, shape.input, shape.sizes);
}

}  // namespace opfit
