#include "compile/report.h"

#include <algorithm>

#include "legalize/legalize.h"

namespace opfit {

std::vector<LayerProblem> describe(const Problems& problems) {
  std::vector<LayerProblem> layers;
  for (const auto& [layer, reason, tried, fix] : problems) {
    layers.push_back({layer.index, layer.name, layer.op, layer.signature, reason, tried, fix});
  }
  return layers;
}

std::vector<RewrittenLayer> rewritten_layers(const Legalized& legalized) {
  std::vector<RewrittenLayer> layers;
  for (const AppliedRewrite& applied : legalized.rewrites) {
    for (const auto& layer : applied.layers) layers.push_back({layer->index, std::string(applied.rewrite->name)});
  }
  return layers;
}

std::vector<NameCount> rewrite_counts(const Legalized& legalized) {
  std::map<std::string, int64_t> counts;
  for (const AppliedRewrite& applied : legalized.rewrites) ++counts[std::string(applied.rewrite->name)];
  return largest_first(counts);
}

std::vector<NameCount> largest_first(const std::map<std::string, int64_t>& counts) {
  std::vector<NameCount> sorted;
  for (const auto& [name, count] : counts) sorted.push_back({name, count});
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) { return a.count > b.count; });
  return sorted;
}

}  // namespace opfit
