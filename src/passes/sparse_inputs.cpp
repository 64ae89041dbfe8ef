#include "passes/sparse_inputs.h"

#include <algorithm>

namespace opfit {

std::optional<Grid> grid_of_sites(Value input) {
  for (const Node* user : input.users()) {
    if (user->inputs[0] != input) continue;
    if (const auto* op = user->as<ArrangeSites>()) return op->grid;
    if (const auto* op = user->as<Rulebook>()) return op->input;
    if (const auto* op = user->as<ScatterDense>()) return op->grid;
  }
  return std::nullopt;
}

bool has_sparse_input(const Graph& graph) {
  return std::ranges::any_of(graph.input_values(), [](Value x) { return grid_of_sites(x).has_value(); });
}

}  // namespace opfit
