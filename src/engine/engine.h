#pragma once

#include "graph/graph.h"

namespace opfit {

struct EngineOptions {
  int threads = 0;    // 0: all cores. Results do not depend on it
  bool tuned = true;  // false: the reference kernels only
};

// Runs a core graph, which must outlive it. Making one prepares weights; run() may then be called from several
// threads at once.
class Engine {
 public:
  // Sees, and may replace, each input and each node's outputs as they are made. Observing turns off fusion across
  // nodes.
  using Observer = std::function<void(Value value, Tensor& tensor)>;

  explicit Engine(const Graph& graph, EngineOptions options = {});  // refuses a node that is not a core one
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // Inputs in the graph's order, as stored values. BadInput if they do not suit it; a Refusal names a failing layer.
  Tensors run(const Tensors& inputs, const Observer& observe = {}) const;

 private:
  class Plan;
  std::unique_ptr<Plan> plan_;
};

}  // namespace opfit
