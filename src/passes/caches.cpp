#include "passes/caches.h"

#include <algorithm>

#include "ops/builder.h"
#include "passes/quantization_facts.h"

namespace opfit {
namespace {

constexpr int kLongestChain = 8;  // of the nodes between a cache's ports, and from there to attention

// How a value holds the elements of an input.
struct Carried {
  Value input;
  Perm perm;                // from the input's axes to the value's
  std::optional<int> axis;  // of the input, along which elements were added
  Values indices;           // what chose their places
  Value order;
  bool is_attended = false;
};

// A quantized file has several such nodes between any two layers, so they do not lengthen a chain.
int length_of(const Node& node) { return only_recodes(node) ? 0 : 1; }

// Whether `x` is multiplied by a matrix that is not weights, as keys and values are.
bool is_attended(Value x, int steps = kLongestChain) {
  return steps > 0 && std::ranges::any_of(x.users(), [&](const Node* user) {
           if (!user->is_core()) return false;
           if (user->as<MatMul>()) return !is_weights(user->input(0)) && !is_weights(user->input(1));
           const bool hides_slots = user->as<Select>() && user->input(0) != x;
           const bool passes_on = user->op.traits().category == OpCategory::movement || only_recodes(*user) ||
                                  user->as<Binary>() || hides_slots;
           return passes_on && is_attended(user->output(), steps - length_of(*user));
         });
}

// The inputs of `node` whose elements its output may keep, the likeliest first.
Values kept_inputs(const Node& node) {
  if (node.as<Concat>()) return node.inputs;
  if (node.as<Select>()) return {node.input(2), node.input(1)};
  const bool keeps_first = only_recodes(node) || node.as<Transpose>() || node.as<Slice>() || node.as<Gather>() ||
                           node.as<GatherND>() || node.as<ScatterElements>();
  return keeps_first ? Values{node.input(0)} : Values();
}

void follow(const Node& node, Carried& carried) {
  if (const auto* transpose = node.as<Transpose>()) {
    carried.perm = carried.perm.then(transpose->perm);
  } else if (const auto* concat = node.as<Concat>()) {
    carried.axis = carried.perm[concat->axis];
  } else if (const auto* scatter = node.as<ScatterElements>()) {
    carried.axis = carried.perm[scatter->axis];
    carried.indices.push_back(node.input(1));
  } else if (node.as<Select>()) {
    const Shape& sizes = node.input(0).shape();
    const auto varying = std::find_if(sizes.rbegin(), sizes.rend(), [](Dim size) { return size != 1; });
    if (varying != sizes.rend()) carried.axis = carried.perm[static_cast<int>(sizes.rend() - varying) - 1];
    carried.indices.push_back(node.input(0));
  } else if (const auto* gather = node.as<Gather>(); gather && gather->axis == 0 && !carried.axis) {
    carried.order = node.input(1);
  } else if (gather || node.as<GatherND>()) {
    carried.indices.push_back(node.input(1));
  }
}

std::optional<Carried> carried_by(Value x, int steps = kLongestChain) {
  if (x.is_constant() || steps == 0) return std::nullopt;
  const Node* node = x.producer();
  std::optional<Carried> carried;
  if (node == nullptr) {
    carried = Carried{x, Perm::identity(x.rank())};
  } else {
    for (const Value kept : kept_inputs(*node)) {
      if (!carried && kept.rank() == x.rank()) carried = carried_by(kept, steps - length_of(*node));
    }
    if (carried) follow(*node, *carried);
  }
  if (carried) carried->is_attended = carried->is_attended || is_attended(x);
  return carried;
}

// The first integer input of rank 0 or 1 that any of `values` is computed from.
std::optional<size_t> index_input_behind(const Graph& graph, Values values) {
  ValueSet seen;
  while (!values.empty()) {
    const Value x = values.back();
    values.pop_back();
    if (!x || !seen.insert(x).second || !x.producer()) continue;
    values.insert(values.end(), x.producer()->inputs.begin(), x.producer()->inputs.end());
  }
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value x = graph.inputs()[i].value;
    if (seen.contains(x) && is_integer(x.dtype()) && x.rank() <= 1) return i;
  }
  return std::nullopt;
}

std::optional<Cache> cache_at(const Graph& graph, size_t output) {
  const Value after = graph.outputs()[output].value;
  const std::optional<Carried> carried = after.rank() >= 2 ? carried_by(after) : std::nullopt;
  if (!carried || !carried->axis || !carried->is_attended || !carried->perm.is_identity()) return std::nullopt;
  const Value before = carried->input;
  if (before.dtype() != after.dtype() || !std::ranges::equal(before.shape(), after.shape(), may_equal)) {
    return std::nullopt;
  }
  const Values inputs = graph.input_values();
  Cache cache{.input = static_cast<size_t>(std::ranges::find(inputs, before) - inputs.begin()),
              .output = output,
              .axis = *carried->axis,
              .grows = before.dim(*carried->axis) != after.dim(*carried->axis),
              .order = index_input_behind(graph, {carried->order})};
  if (cache.grows) return before.dim(cache.axis).is_known() ? std::nullopt : std::optional(cache);
  cache.slots = index_input_behind(graph, carried->indices);
  return cache.slots ? std::optional(cache) : std::nullopt;
}

void substitute_sizes(Graph& graph, const Bindings& bindings) {
  const auto update = [&](Value x) {
    if (!x) return;
    for (Dim& size : x.data().type.shape) size = size.substituted(bindings);
  };
  std::ranges::for_each(graph.input_values(), update);
  for (Node* node : graph.nodes()) {
    if (node->is_core()) node->op = node->op.substituted(bindings);
    std::ranges::for_each(node->outputs, update);
  }
}

using SizePairs = std::vector<std::pair<Dim, Dim>>;

// Replaces the second of each pair by the first, where it is a symbol. Returns whether any was.
bool merge_sizes(Graph& graph, const SizePairs& pairs) {
  Bindings merged;
  for (const auto& pair : pairs) {
    const Dim kept = pair.first.substituted(merged);
    const Dim dropped = pair.second.substituted(merged);
    if (kept == dropped || !dropped.is_symbol()) continue;
    for (auto& [symbol, size] : merged) size = size == dropped ? kept : size;
    merged[dropped] = kept;
  }
  if (!merged.empty()) substitute_sizes(graph, merged);
  return !merged.empty();
}

bool have_one_label(Dim a, Dim b) {
  return a.is_symbol() && b.is_symbol() && !a.label().empty() && a.label() == b.label();
}

// The sizes of caches that the new tokens fix, and those of caches that grow alike and so stay alike.
SizePairs equal_cache_sizes(const Graph& graph, const std::vector<Cache>& caches) {
  SizePairs pairs;
  std::unordered_map<Dim, Cache, DimHash> first_by_growth;
  const Dim any_length = Dim::symbol();
  for (const Cache& cache : caches) {
    const Value before = graph.inputs()[cache.input].value;
    const Value after = graph.outputs()[cache.output].value;
    if (!before.dim(cache.axis).is_symbol()) continue;
    for (int axis = cache.order ? 1 : 0; axis < before.rank(); ++axis) {
      if (axis != cache.axis && after.dim(axis).is_known()) pairs.emplace_back(after.dim(axis), before.dim(axis));
    }
    Bindings renamed;
    renamed[before.dim(cache.axis)] = any_length;
    const Cache& first = first_by_growth.try_emplace(after.dim(cache.axis).substituted(renamed), cache).first->second;
    const Value model = graph.inputs()[first.input].value;
    pairs.emplace_back(model.dim(first.axis), before.dim(cache.axis));
    if (first.axis != 0 && cache.axis != 0 && model.dim(0).is_symbol()) pairs.emplace_back(model.dim(0), before.dim(0));
  }
  return pairs;
}

}  // namespace

std::vector<Cache> find_caches(const Graph& graph) {
  std::vector<Cache> caches;
  for (size_t output = 0; output < graph.outputs().size(); ++output) {
    const std::optional<Cache> cache = cache_at(graph, output);
    if (cache && std::ranges::count(caches, cache->input, &Cache::input) == 0) caches.push_back(*cache);
  }
  std::ranges::sort(caches, {}, &Cache::input);
  return caches;
}

std::vector<std::pair<Dim, Dim>> meeting_sizes(const Graph& graph) {
  std::vector<std::pair<Dim, Dim>> pairs;
  for (const Node* node : graph.nodes()) {
    const auto* concat = node->as<Concat>();
    if (!concat && !node->as<Binary>() && !node->as<Select>() && !node->as<Broadcast>()) continue;
    for (int axis = 0; axis < node->output().rank(); ++axis) {
      if (concat && concat->axis == axis) continue;
      const Dim first = node->as<Broadcast>() ? node->output().dim(axis) : node->inputs.back().dim(axis);
      for (const Value x : node->inputs) {
        if (x.dim(axis) != first) pairs.emplace_back(first, x.dim(axis));
      }
    }
  }
  return pairs;
}

void share_cache_sizes(Graph& graph) {
  std::vector<Cache> caches = find_caches(graph);
  std::erase_if(caches, [](const Cache& cache) { return !cache.grows; });
  // Formulas simplify as their symbols merge, which brings further symbols together.
  for (bool changed = !caches.empty(); changed;) {
    SizePairs labelled = meeting_sizes(graph);
    std::erase_if(labelled, [](const auto& pair) { return !have_one_label(pair.first, pair.second); });
    changed = merge_sizes(graph, labelled) || merge_sizes(graph, equal_cache_sizes(graph, caches));
  }
}

}  // namespace opfit
