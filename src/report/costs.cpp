#include "report/costs.h"

#include <algorithm>

#include "report/common.h"
#include "support/byte_sizes.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kMostCostliest = 5;

std::vector<LayerCost> costliest_layers(const Costs& costs) {
  std::vector<LayerCost> layers = costs.layers;
  std::erase_if(layers, [](const LayerCost& layer) { return layer.multiply_adds == 0; });
  std::ranges::stable_sort(layers, std::greater(), &LayerCost::multiply_adds);
  layers.resize(std::min(layers.size(), kMostCostliest));
  return layers;
}

// Exporters make names of a hundred letters and more, which differ at the end.
std::string layer_text(const LayerCost& layer) {
  constexpr size_t kLongestName = 48;
  if (layer.index < 0) return layer.op + " at the boundary";
  size_t start = layer.node.size() - std::min(layer.node.size(), kLongestName);
  while (start < layer.node.size() && (layer.node[start] & 0xC0) == 0x80) ++start;  // within a UTF-8 character
  return fmt::format("{} #{} \"{}{}\"", layer.op, layer.index, start > 0 ? "..." : "", layer.node.substr(start));
}

}  // namespace

Json to_json(const LayerCost& layer) {
  return Json::object({{"index", layer.index},
                       {"node", layer.node},
                       {"op", layer.op},
                       {"multiply_adds", layer.multiply_adds},
                       {"live_bytes", layer.live_bytes},
                       {"on_target", layer.on_target}});
}

Json to_json(const Costs& costs) {
  const std::optional<MemoryNeed>& need = costs.memory;
  return Json::object({{"peak_activation_bytes", number_or_null(costs.peak_activations)},
                       {"memory_bytes", need ? Json(need->running) : Json()},
                       {"least_memory_limit", need ? Json(need->most()) : Json()},
                       {"bookkeeping_bytes", need ? Json(need->bookkeeping) : Json()},
                       {"memory_is_estimate", need ? Json(need->is_estimate) : Json()},
                       {"trips", number_or_null(costs.trips)},
                       {"at_peak", Json::list(costs.at_peak)},
                       {"costliest", Json::list(costliest_layers(costs))}});
}

double total_work(const Costs& costs) {
  double work = 0;
  for (const LayerCost& layer : costs.layers) work += layer.multiply_adds;
  return work;
}

std::string work_text(double multiply_adds) {
  for (const char* unit : {"", " k", " M", " G"}) {
    if (multiply_adds < 999.5) return fmt::format("{:.3g}{}", multiply_adds, unit);
    multiply_adds /= 1000;
  }
  return fmt::format("{:.3g} T", multiply_adds);
}

std::string memory_row(std::string_view label, const Costs& costs, std::optional<int64_t> limit) {
  if (!costs.peak_activations) return row(label, "depends on the sizes of the inputs; fix them with --shape");
  const std::string peak = memory_text(*costs.peak_activations);
  if (!costs.memory) return row(label, peak + " of activations at the peak");
  const MemoryNeed& need = *costs.memory;
  std::string text = fmt::format("{}{} of RAM", need.is_estimate ? "up to " : "", memory_text(need.running));
  if (need.loading > need.running) text += fmt::format(", and {} while it loads", memory_text(need.loading));
  if (limit) text += fmt::format(", {} the limit of {}", need.most() > *limit ? "over" : "within", memory_text(*limit));
  return row(label, fmt::format("{}; {} of activations at the peak{}", text, peak,
                                need.is_estimate ? ", if each is stored whole" : ""));
}

std::string trips_row(const Costs& costs) {
  return costs.trips ? row("trips", fmt::format("{} from the CPU to the target and back", *costs.trips)) : "";
}

std::string layers_rows(const Costs& costs) {
  std::vector<std::string> at_peak;
  for (const LayerCost& layer : costs.at_peak)
    at_peak.push_back(fmt::format("{} in {}", memory_text(layer.live_bytes), layer_text(layer)));

  const double work = total_work(costs);
  std::vector<std::string> costliest;
  for (const LayerCost& layer : costliest_layers(costs)) {
    costliest.push_back(fmt::format("{:.1f}% in {}{}", 100 * layer.multiply_adds / work, layer_text(layer),
                                    layer.on_target || !costs.trips ? "" : ", on the CPU"));
  }
  return rows("peak", at_peak) + (work > 0 ? row("work", work_text(work) + " multiply-adds") : "") +
         rows("costliest", costliest);
}

}  // namespace opfit
