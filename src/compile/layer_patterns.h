#pragma once

#include <map>

#include "graph/graph.h"

namespace opfit {

// Finds the layers of the source that match a pattern of --keep-float and --avoid.
class LayerPatterns {
 public:
  explicit LayerPatterns(const Graph& graph);  // as read, or imported

  // `path` is that of a PyTorch module, such as "backbone.layer1.0", and may have wildcards. A module holds the layers
  // of the modules within it too.
  bool is_in_module(const std::string& path, const Source& layer) const;

  // `pattern` is a layer's name, an op or a module path, and may have wildcards.
  bool matches(const std::string& pattern, const Node& node) const;

 private:
  std::multimap<std::string, std::string> modules_;  // by layer, where the file says more than the layer's name
};

}  // namespace opfit
