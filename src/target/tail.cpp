#include "target/tail.h"

#include <algorithm>
#include <map>
#include <unordered_set>

namespace opfit {

TailCut cut_before(const Graph& graph, const std::set<int>& layers) {
  TailCut cut;
  ValueSet from_inputs;  // what is computed from constants alone goes with its users
  std::unordered_set<const Node*> tail;
  for (const Value input : graph.input_values()) from_inputs.insert(input);

  Values given;
  ValueSet seen;
  const auto hand_over = [&](Value x) {
    if (x && x.producer() && from_inputs.contains(x) && !tail.contains(x.producer()) && seen.insert(x).second) {
      given.push_back(x);
    }
  };
  std::map<std::string, int> name_counts;
  for (const Node* node : graph.nodes()) {
    const int index = node->sources.empty() ? -1 : node->sources[0]->index;
    bool is_tail = layers.contains(index);
    bool is_computed = false;
    for (const Value x : node->inputs) {
      is_tail = is_tail || (x && tail.contains(x.producer()));
      is_computed = is_computed || from_inputs.contains(x);
    }
    for (const Value x : node->outputs) {
      if (x && is_computed) from_inputs.insert(x);
      if (x) ++name_counts[x.name()];
    }
    if (!is_tail) continue;
    tail.insert(node);
    cut.layers.insert(index);
    for (const Value x : node->inputs) hand_over(x);
  }
  for (const Value x : graph.output_values()) hand_over(x);

  const auto can_be_named = [&](Value x) { return !x.name().empty() && name_counts[x.name()] == 1; };
  if (!std::all_of(given.begin(), given.end(), can_be_named)) return cut;
  for (const Value x : given) cut.tensors.push_back(x.name());
  return cut;
}

}  // namespace opfit
