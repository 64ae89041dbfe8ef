#pragma once

#include "opfit/common.h"

namespace opfit {

struct InspectOptions {
  std::string model;
  std::string graph;  // also list every node: "file" as read, "core" as imported, "simplified" after the passes
};

struct InspectResult {
  ModelInfo model;
  std::vector<std::pair<std::string, std::string>> details;  // producer, opset, metadata
  std::string graph;
  std::vector<LayerProblem> not_imported;  // layers that stay as read, with a `graph` other than "file"
};

// Works on any readable file, whatever its ops.
InspectResult inspect(const InspectOptions& options);

struct LayerOutline {
  int index = -1;
  std::string node;
  std::string op;
  std::string signature;
  std::vector<int> reads;  // the indices of the layers that feed it
};

// The layers of a file's main graph, each after those that feed it.
std::vector<LayerOutline> outline(const std::string& model);

}  // namespace opfit
