#include "compile/costs.h"

#include <algorithm>
#include <map>

#include "formats/common/memory_planner.h"
#include "formats/formats.h"
#include "support/byte_sizes.h"

namespace opfit {
namespace {

constexpr size_t kMostAtPeak = 3;

// Nothing where the planner cannot tell, as for a damaged layer.
std::optional<MemoryPlan> plan_memory(const Profile& target, const MemoryQuestion& question) try {
  if (target.memory_planner.empty() || !format_of(target.format).memory_planners) return std::nullopt;
  const std::vector<MemoryPlanner>& planners = format_of(target.format).memory_planners();
  const auto planner = std::ranges::find(planners, target.memory_planner, &MemoryPlanner::name);
  return planner == planners.end() ? std::nullopt : std::optional(planner->plan(question));
} catch (const Refusal&) {
  return std::nullopt;
}

// Joins the nodes that came from one layer of the source.
std::vector<LayerCost> by_source_layer(const Graph& graph, const std::vector<bool>& on_target, const Workload& workload,
                                       const Ints& live) {
  std::map<std::pair<int, std::string>, LayerCost> layers;
  size_t position = 0;
  for (const Node* node : graph.nodes()) {
    const Source source = Problem::at(*node, {}).layer;
    const LayerCost first{source.index, source.name, source.op, source.signature};
    LayerCost& layer = layers.try_emplace({source.index, source.name}, first).first->second;
    layer.multiply_adds += workload.multiply_adds[position];
    if (!workload.is_constant[position] && !live.empty()) layer.live_bytes = std::max(layer.live_bytes, live[position]);
    layer.on_target = layer.on_target && on_target.at(position);
    ++position;
  }
  std::vector<LayerCost> ordered;
  for (auto& [key, layer] : layers) ordered.push_back(std::move(layer));
  return ordered;
}

std::vector<LayerCost> near_the_peak(std::vector<LayerCost> layers) {
  constexpr double kNear = 0.9;
  std::ranges::stable_sort(layers, std::greater(), &LayerCost::live_bytes);
  layers.resize(std::min(layers.size(), kMostAtPeak));
  const double peak = layers.empty() ? 0 : static_cast<double>(layers[0].live_bytes);
  std::erase_if(layers, [&](const LayerCost& each) { return static_cast<double>(each.live_bytes) <= kNear * peak; });
  return layers;
}

std::string way_out(const Graph& graph) {
  const bool is_float = std::ranges::any_of(graph.input_values(), &Value::is_float);
  return fmt::format("{}ake the input smaller with --shape, or cut the model with --start-at or --stop-at.",
                     is_float ? "Use integers with --calibrate and --io-type int8, m" : "M");
}

}  // namespace

Costs costs_of(const Profile& target, const Model& model, const Partition& partition) {
  return costs_of(target, model, partition, workload_of(model, target.format), false);
}

Costs costs_of(const Profile& target, const Model& model, const Partition& partition, const Workload& workload,
               bool is_as_read) {
  Costs costs;
  Ints live = workload.live_bytes.value_or(Ints());
  if (workload.live_bytes) {
    costs.peak_activations = live.empty() ? 0 : std::ranges::max(live);
    if (std::optional<MemoryPlan> plan = plan_memory(target, {model, partition.on_target, is_as_read})) {
      costs.memory = {plan->running, plan->loading, plan->bookkeeping, plan->is_estimate};
      live = std::move(plan->layer_bytes);
    }
  }
  if (target.fallback != Fallback::none) costs.trips = count_trips(model.graph, partition.on_target, workload);
  costs.layers = by_source_layer(model.graph, partition.on_target, workload, live);
  costs.at_peak = near_the_peak(costs.layers);
  return costs;
}

void hold_to_memory_limit(Partition& partition, const Graph& graph, const Costs& costs, int64_t limit) {
  if (!partition.runs || (costs.memory && costs.memory->most() <= limit)) return;
  partition.runs = false;
  const bool is_certain = costs.memory && !costs.memory->is_estimate;
  const Evidence evidence{
      .source = kMemoryLimit, .grade = is_certain ? Grade::observed : Grade::unverified, .effect = Effect::fails};
  if (!costs.memory) {
    const Problem unknown{.layer = {.op = "memory"},
                          .reason = "the RAM that the model needs cannot be worked out, so it cannot be said to fit",
                          .fix = costs.peak_activations ? "" : "Fix the sizes with --shape."};
    partition.causes.push_back({unknown, evidence});
    return;
  }
  partition.excess_bytes = costs.memory->most() - limit;
  const std::string need = fmt::format("the model needs {}{} of RAM, and the limit is {}", is_certain ? "" : "up to ",
                                       memory_text(costs.memory->most()), memory_text(limit));
  if (costs.at_peak.empty()) partition.causes.push_back({{.layer = {.op = "memory"}, .reason = need}, evidence});
  for (const LayerCost& layer : costs.at_peak) {
    const Problem problem{.layer = {layer.index, layer.op, layer.node, layer.signature},
                          .reason = fmt::format("{}; {} is held while this layer runs", need,
                                                memory_text(std::min(layer.live_bytes, costs.memory->running))),
                          .fix = way_out(graph)};
    partition.causes.push_back({problem, evidence});
  }
}

}  // namespace opfit
