#include "compile/layer_patterns.h"

#include <algorithm>

#include "formats/common/modules.h"
#include "support/patterns.h"
#include "support/words.h"

namespace opfit {
namespace {

// The modules around a layer, outermost first. The TorchScript exporter gives each scope from its last named part on:
// "/backbone/layer1/layer1.0/conv1/Conv". OpenVINO gives the whole path: "__module.backbone.conv1/aten::conv2d/Add".
std::string module_in_name(std::string_view name) {
  constexpr std::string_view kTraced = "__module.";
  if (name.starts_with(kTraced)) return std::string(name.substr(kTraced.size(), name.find('/') - kTraced.size()));
  if (!name.starts_with('/')) return {};

  Strings scopes;
  for (const std::string& scope : split_list(name.substr(1, name.rfind('/') - 1), '/')) {
    if (!scopes.empty() && scope.starts_with(scopes.back() + ".")) scopes.pop_back();
    scopes.push_back(scope);
  }
  return name.rfind('/') == 0 ? "" : join(scopes, ".");
}

// The same exporter numbers the further calls of a module: "relu_1".
std::string without_call_number(const std::string& module) {
  const size_t mark = module.rfind('_');
  return mark != std::string::npos && parse_integer(module.substr(mark + 1)) ? module.substr(0, mark) : module;
}

bool holds(const std::string& path, const std::string& module) {
  return !module.empty() && (matches_glob(path, module) || matches_glob(path + ".*", module));
}

}  // namespace

LayerPatterns::LayerPatterns(const Graph& graph) {
  const Strings layers = graph.extras.texts(kModuleLayers);
  const Strings paths = graph.extras.texts(kModulePaths);
  for (size_t i = 0; i < layers.size(); ++i) modules_.emplace(layers[i], paths.at(i));
}

bool LayerPatterns::is_in_module(const std::string& path, const Source& layer) const {
  const std::string named = module_in_name(layer.name);
  if (!named.empty()) return holds(path, named) || holds(path, without_call_number(named));
  const auto [first, last] = modules_.equal_range(layer.name);
  return std::any_of(first, last, [&](const auto& stated) { return holds(path, stated.second); });
}

bool LayerPatterns::matches(const std::string& pattern, const Node& node) const {
  return std::ranges::any_of(node.sources, [&](const auto& layer) {
    return pattern == layer->name || matches_glob(pattern, layer->name) ||
           matches_glob_ignoring_case(pattern, layer->op) || is_in_module(pattern, *layer);
  });
}

}  // namespace opfit
