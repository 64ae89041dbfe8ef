#include "passes/fixed_cache.h"

#include <algorithm>

#include "passes/caches.h"
#include "passes/padding.h"

namespace opfit {
namespace {

Shape symbols_in(Dim size) {
  Shape symbols;
  size.collect_symbols(symbols);
  return symbols;
}

bool has_symbol(Dim size, Dim symbol) { return std::ranges::count(symbols_in(size), symbol) > 0; }

bool depends_only_on(Dim size, Dim symbol) {
  return std::ranges::all_of(symbols_in(size), [&](Dim each) { return each == symbol; });
}

// How many tokens a call adds to the first cache.
Dim token_count(const Graph& graph) {
  const Cache cache = find_caches(graph).at(0);
  const Dim past = graph.inputs()[cache.input].value.dim(cache.axis);
  Dim count = 1;
  for (Value x = graph.outputs()[cache.output].value; x.producer(); x = x.producer()->input(0)) {
    const auto* concat = x.made_by<Concat>();
    if (concat == nullptr) continue;
    for (const Value part : x.producer()->inputs) {
      if (!has_symbol(part.dim(concat->axis), past)) count = max(count, part.dim(concat->axis));
    }
    break;
  }
  return count;
}

// Expresses each dynamic size of the inputs by `filled`, the number of tokens that the caches hold before the call.
class SizeSolver {
 public:
  SizeSolver(const Graph& graph, Dim filled) : graph_(graph), filled_(filled), pairs_(meeting_sizes(graph)) {}

  Bindings solve(const std::vector<Cache>& caches, int64_t steps) && {
    for (const Cache& cache : caches) {
      const Value x = graph_.inputs()[cache.input].value;
      for (int axis = 0; axis < x.rank(); ++axis) bind(x.dim(axis), axis == cache.axis ? filled_ : 1);
      if (cache.order) bind(graph_.inputs()[*cache.order].value.type().count(), 1);
    }
    const Dim tokens = token_count(graph_);
    for (const Dim symbol : symbols_in(tokens)) bind(symbol, steps);
    for (const Value x : graph_.input_values()) {
      if (x.rank() >= 2) bind(x.dim(0), 1);
    }
    propagate();
    for (const Value x : graph_.input_values()) {
      if (x.rank() >= 2 && is_mask(x)) bind(x.dim(-1), filled_ + tokens.substituted(sizes_));
    }
    propagate();
    return std::move(sizes_);
  }

 private:
  bool bind(Dim size, Dim value) { return size.is_symbol() && size != filled_ && sizes_.emplace(size, value).second; }

  void propagate() {
    for (bool changed = true; changed;) {
      changed = false;
      for (const auto& [first, second] : pairs_) {
        const Dim a = first.substituted(sizes_);
        const Dim b = second.substituted(sizes_);
        if (a != 1 && b != 1)
          changed |= depends_only_on(b, filled_) ? bind(a, b) : depends_only_on(a, filled_) && bind(b, a);
      }
    }
  }

  // For an input whose last size met no other directly. Masks are often read by index, or cut to length first.
  bool is_mask(Value x) const {
    return !x.is_float() || std::ranges::any_of(pairs_, [&](const auto& pair) {
      const Dim both = (pair.first + pair.second).substituted(sizes_);
      return has_symbol(both, x.dim(-1)) && has_symbol(both, filled_);
    });
  }

  const Graph& graph_;
  Dim filled_;
  std::vector<std::pair<Dim, Dim>> pairs_;
  Bindings sizes_;
};

// The graph with no dynamic size but `filled`.
Graph for_one_sequence(const Graph& graph, const std::vector<Cache>& caches, Dim filled, int64_t steps) {
  const Bindings sizes = SizeSolver(graph, filled).solve(caches, steps);
  Builder b;
  Values arguments;
  std::vector<Port> inputs;
  for (Port port : graph.inputs()) {
    Type type = port.value.type();
    for (Dim& size : type.shape) {
      size = size.substituted(sizes);
      if (depends_only_on(size, filled)) continue;
      bad_input("--kv-cache cannot tell the size {} of the input \"{}\"; fix it with --shape", size, port.name);
    }
    if (std::ranges::count(caches, std::optional(arguments.size()), &Cache::order) > 0) {
      arguments.push_back(b.reshape(b.iota(type.count(), type.dtype), type.shape));
      continue;
    }
    port.value = arguments.emplace_back(b.input(type, port.name));
    inputs.push_back(std::move(port));
  }
  Graph result = b.finish(b.inline_graph(graph, arguments));
  result.set_inputs(std::move(inputs));
  result.prune();
  return result;
}

std::string unused_name(const Graph& graph, std::string name) {
  while (std::ranges::count(graph.inputs(), name, &Port::name) +
             std::ranges::count(graph.outputs(), name, &Port::name) >
         0)
    name += '_';
  return name;
}

}  // namespace

bool takes_any_token_count(const Graph& graph) { return !token_count(graph).is_known(); }

Graph with_fixed_caches(const Graph& graph, int64_t length, int64_t steps) {
  const std::vector<Cache> caches = find_caches(graph);
  if (const Dim fixed = token_count(graph); fixed.is_known()) steps = fixed.value();
  if (steps > length) bad_input("a cache of {} slots cannot take {} tokens in one call", length, steps);
  BoundedSize filled{Dim::symbol("filled"), length - steps};
  const Graph sized = for_one_sequence(graph, caches, filled.symbol, steps);
  Bindings at_bound;
  at_bound[filled.symbol] = filled.most;
  for (const Cache& cache : caches) {
    if (sized.outputs()[cache.output].value.dim(cache.axis).substituted(at_bound) == length) continue;
    decline("the cache \"{}\" keeps only some of its tokens, so it cannot be given {} slots",
            graph.inputs()[cache.input].name, length);
  }

  Builder b;
  std::vector<Port> inputs = sized.inputs();
  Values arguments;
  for (Port& port : inputs) {
    Type type = port.value.type();
    for (Dim& size : type.shape) size = size == filled.symbol ? length : size.substituted(at_bound);
    port.value = arguments.emplace_back(b.input(type, port.name));
  }
  const std::string name = unused_name(graph, "cache_position");
  filled.value = b.input({DType::int32, {1}}, name);
  inputs.push_back({name, filled.value});

  const Values results = inline_padded(b, sized, arguments, filled);
  std::vector<Port> outputs = graph.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].value = results[i];
  Graph result = b.finish(outputs);
  result.set_inputs(std::move(inputs));
  result.prune();
  return result;
}

}  // namespace opfit
