#include "verify/sizes.h"

#include <algorithm>
#include <map>

#include "graph/error.h"
#include "graph/words.h"
#include "verify/seeded_sites.h"

namespace opfit {
namespace {

// Multiples of what networks divide by, frame lengths of audio models, and then whatever is left.
constexpr int64_t kSizes[] = {64,    128, 256, 224, 320, 512, 576, 640, 1024, 4096, 16000,
                              48000, 32,  16,  8,   7,   5,   4,   3,   2,    1};
constexpr int64_t kMostElements = int64_t{1} << 23;

enum class Role : uint8_t { batch, channels, inner, last };

// The symbols that must be equal.
struct Group {
  Role role;
  std::vector<Dim> symbols;
};

// Exporters use these for sizes that have nothing to do with each other.
bool is_placeholder(const std::string& label) {
  return label.empty() || label == "?" || label == "None" || label == "-1";
}

Role role_of(const Type& type, int axis) {
  const std::string label = lowercase(type.shape[axis].label());
  if ((axis == 0 && type.rank() > 1) || label.find("batch") != std::string::npos) return Role::batch;
  if (label.find("channel") != std::string::npos) return Role::channels;
  return axis == type.rank() - 1 ? Role::last : Role::inner;
}

std::vector<Group> groups_of(const Graph& graph) {
  std::vector<Group> groups;
  std::map<std::string, size_t> by_label;
  for (const Port& port : graph.inputs()) {
    for (int axis = 0; axis < port.value.rank(); ++axis) {
      const Dim size = port.value.dim(axis);
      if (!size.is_symbol()) continue;
      const size_t index =
          is_placeholder(size.label()) ? groups.size() : by_label.emplace(size.label(), groups.size()).first->second;
      if (index == groups.size()) groups.push_back({role_of(port.value.type(), axis)});
      groups[index].symbols.push_back(size);
    }
  }
  return groups;
}

// Infers the types anew from the numbers, which shows what the symbols hid: 20 rows meeting 21, say.
bool may_run(const Graph& graph, const Bindings& bindings) try {
  ValueMap<Type> types;
  const auto type_of = [&](Value x) { return types.contains(x) ? types[x] : substituted(x.type(), bindings); };
  for (const Port& port : graph.inputs()) {
    const Type type = type_of(port.value);
    if (type.is_static() && !port.value.type().is_static() && type.count().value() > kMostElements) return false;
  }
  for (const Node* node : graph.nodes()) {
    if (!node->is_core() || !node->bodies.empty()) continue;
    Types inputs;
    for (const Value x : node->inputs) inputs.push_back(type_of(x));
    const Types outputs = node->op.substituted(bindings).infer(inputs, node->result_encoding());
    for (size_t i = 0; i < std::min(outputs.size(), node->outputs.size()); ++i) {
      const Shape& shape = outputs[i].shape;
      if (std::any_of(shape.begin(), shape.end(), [](Dim size) { return size.is_known() && size.value() < 0; }))
        return false;
      types[node->outputs[i]] = outputs[i];
    }
  }
  return true;
} catch (const Refusal&) {
  return false;
}

}  // namespace

Type substituted(const Type& type, const Bindings& bindings) {
  Type result = type;
  for (Dim& size : result.shape) size = size.substituted(bindings);
  return result;
}

std::vector<Bindings> size_choices(const Graph& graph, bool larger) {
  constexpr size_t kEnough = 12;
  const std::vector<Group> groups = groups_of(graph);
  if (groups.empty()) return {Bindings()};

  std::vector<Bindings> choices;
  const auto consider = [&](int64_t batch, int64_t inner, int64_t last) {
    Bindings bindings;
    for (const auto& [role, symbols] : groups) {
      const int64_t size = role == Role::batch      ? batch
                           : role == Role::channels ? 3
                           : role == Role::inner    ? inner
                                                    : last;
      for (const Dim symbol : symbols) bindings[symbol] = size;
    }
    for (const Value input : graph.input_values()) {
      if (const std::optional<Grid> grid = grid_of_sites(input))
        bindings[input.dim(0)] = seeded_site_count(*grid, larger);
    }
    if (std::find(choices.begin(), choices.end(), bindings) != choices.end() || !may_run(graph, bindings)) return;
    choices.push_back(std::move(bindings));
  };
  for (const int64_t batch : larger ? Ints{2, 1} : Ints{1}) {
    if (larger) consider(batch, 96, 128);
    // Either all sizes grow together, or only the last does: an inner one may be a batch or channels, unlabelled.
    for (const int64_t inner : {int64_t{0}, batch, int64_t{3}}) {
      const size_t limit = choices.size() + kEnough;
      for (const int64_t size : kSizes) {
        if (choices.size() < limit) consider(batch, inner == 0 ? size : inner, size);
      }
    }
  }
  if (!larger) {
    for (const int64_t size : {2, 4, 64}) consider(size, size, size);  // a first axis that is no batch
  }
  return choices;
}

}  // namespace opfit
