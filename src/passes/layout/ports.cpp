#include <algorithm>

#include "passes/boundary.h"
#include "passes/edit.h"
#include "passes/layout/channel_axis.h"
#include "passes/passes.h"

namespace opfit {
namespace {

constexpr int kLeastImageRank = 4;

void check_rank(const Port& port, const Perm& perm) {
  if (port.value.type().ranked && port.value.rank() == perm.rank()) return;
  bad_input("\"{}\" is {}, but the layout has {} axes", port.name, port.value.type(), perm.rank());
}

bool is_image(Value x) { return x.type().ranked && x.rank() >= kLeastImageRank; }

bool is_channels_first_input(Value x) { return is_image(x) && channel_axes_of_input(x) == Ints{1}; }

bool is_channels_first_output(Value x) { return is_image(x) && channel_axes_of_output(x) == Ints{1}; }

}  // namespace

void transpose_input(Graph& graph, size_t index, const Perm& perm) {
  check_rank(graph.inputs().at(index), perm);
  Type type = graph.inputs()[index].value.type();
  type.shape = perm.apply(type.shape);
  type.quantization = permuted(type.quantization, perm);
  adapt_input(graph, index, type, [&](Builder& b, Value x) { return b.transpose(x, perm.inverse()); });
}

void transpose_output(Graph& graph, size_t index, const Perm& perm) {
  check_rank(graph.outputs().at(index), perm);
  adapt_output(graph, index, [&](Builder& b, Value x) { return b.transpose(x, perm); });
}

bool has_channels_first_port(const Graph& graph) {
  return std::ranges::any_of(graph.input_values(), is_channels_first_input) ||
         std::ranges::any_of(graph.output_values(), is_channels_first_output);
}

void make_boundary_channels_last(Model& model) {
  Graph& graph = model.graph;
  const auto note = [&](std::string_view side, const Port& port) {
    model.notes.push_back(fmt::format("The {} \"{}\" is now channels-last.", side, port.name));
  };
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value x = graph.inputs()[i].value;
    if (!is_channels_first_input(x)) continue;
    transpose_input(graph, i, Perm::to_channels_last(x.rank()));
    note("input", graph.inputs()[i]);
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const Value x = graph.outputs()[i].value;
    if (!is_channels_first_output(x)) continue;
    transpose_output(graph, i, Perm::to_channels_last(x.rank()));
    note("output", graph.outputs()[i]);
  }
}

}  // namespace opfit
