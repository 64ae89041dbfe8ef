#include "report/compilation.h"

#include <algorithm>

#include "report/compare.h"
#include "report/diagnosis.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kMostGroupsShown = 6;
constexpr size_t kCostliestShown = 3;

std::string layer_text(const CompiledLayer& layer) { return fmt::format("{} \"{}\"", layer.op, layer.name); }

// A line for the layers of each op, with the reason of the first that has one.
std::vector<std::string> cpu_lines(const std::vector<CompiledLayer>& layers) {
  std::vector<std::pair<CompiledLayer, int64_t>> groups;
  for (const CompiledLayer& layer : layers) {
    auto group = std::ranges::find_if(groups, [&](const auto& each) { return each.first.op == layer.op; });
    if (group == groups.end()) group = groups.insert(group, {layer, 0});
    if (group->first.reason.empty() && !layer.reason.empty()) group->first = layer;
    ++group->second;
  }
  std::vector<std::string> lines;
  for (const auto& [layer, count] : groups) {
    if (lines.size() == kMostGroupsShown) {
      lines.push_back(
          fmt::format("and {}; --json lists all", counted(std::ssize(groups) - std::ssize(lines), "further op")));
      break;
    }
    lines.push_back(layer_text(layer) + (count > 1 ? fmt::format(" and {} more", count - 1) : "") +
                    (layer.reason.empty() ? "" : ": " + layer.reason));
  }
  return lines;
}

std::string cycles_text(int64_t cycles, std::vector<CompiledLayer> layers) {
  std::ranges::stable_sort(layers, std::greater(), &CompiledLayer::cycles);
  std::vector<std::string> costliest;
  for (const CompiledLayer& layer : layers) {
    if (costliest.size() == kCostliestShown || layer.cycles == 0 || cycles == 0) break;
    costliest.push_back(fmt::format("{} {}%", layer_text(layer), 100 * layer.cycles / cycles));
  }
  return fmt::format("{} on the NPU, by its estimate{}", cycles, costliest.empty() ? "" : "; " + join(costliest, ", "));
}

Json layers_json(const std::vector<CompiledLayer>& layers) {
  Json list = Json::array();
  for (const CompiledLayer& layer : layers) {
    list.push(Json::object({{"name", layer.name},
                            {"op", layer.op},
                            {"reason", text_or_null(layer.reason)},
                            {"cycles", layer.cycles > 0 ? Json(layer.cycles) : Json()}}));
  }
  return list;
}

}  // namespace

std::string to_text(const Compilation& compilation) {
  std::string text;
  if (!compilation.description.empty()) {
    const int64_t on_npu = std::ssize(compilation.on_npu);
    text = row("compiled", fmt::format("{}: {} of {} on the NPU, in {}", compilation.description, on_npu,
                                       counted(on_npu + std::ssize(compilation.on_cpu), "layer"),
                                       counted(compilation.npu_parts, "part")));
  }
  text += rows("on the CPU", cpu_lines(compilation.on_cpu));
  if (compilation.cycles) text += row("cycles", cycles_text(*compilation.cycles, compilation.on_npu));
  std::vector<std::string> sizes;
  for (const NameCount& memory : compilation.memory_bytes) sizes.push_back(memory.name + " " + size_text(memory.count));
  if (!sizes.empty()) text += row("it needs", join(sizes, ", "));
  return compilation.failure.empty() ? text : text + row("FAILED", compilation.failure);
}

Json to_json(const Compilation& compilation) {
  return Json::object({{"compiler", compilation.compiler},
                       {"description", text_or_null(compilation.description)},
                       {"chip", compilation.chip},
                       {"failure", text_or_null(compilation.failure)},
                       {"npu_parts", compilation.npu_parts},
                       {"cycles", number_or_null(compilation.cycles)},
                       {"ram_bytes", number_or_null(compilation.ram_bytes)},
                       {"memory_bytes", counts_to_json(compilation.memory_bytes)},
                       {"on_cpu", layers_json(compilation.on_cpu)},
                       {"on_npu", layers_json(compilation.on_npu)},
                       {"notes", Json::list(compilation.notes)}});
}

std::string simulation_rows(const Comparison& simulation) {
  if (simulation.tested.runtime.empty()) return diagnosis_rows(simulation);  // the compiler's failure has its own row
  return row("simulated", fmt::format("against {} on {}, in {}", simulation.reference.model,
                                      simulation.reference.runtime, counted(simulation.samples, "call"))) +
         difference_rows("", simulation) + diagnosis_rows(simulation);
}

}  // namespace opfit
