#pragma once

#include "graph/graph.h"

namespace opfit {

struct EngineOptions {
  int threads = 0;    // 0: all cores. Results do not depend on it
  bool tuned = true;  // false: the reference kernels only
  // Allows Winograd's convolution. That takes longer to prepare, has errors of about 1e-5 of the values nearby, and
  // turns infinity into NaN. It suits statistics over many samples, and not comparisons.
  bool approximate = false;
};

// Executes a graph of core ops. The graph must outlive it. The constructor prepacks weights; run() may then be called
// from several threads at once.
class Engine {
 public:
  // Called with each graph input, and each node output as it is computed; it may replace the tensor. Passing an
  // observer turns off op fusion.
  using Observer = std::function<void(Value value, Tensor& tensor)>;

  explicit Engine(const Graph& graph, EngineOptions options = {});  // refuses a graph with non-core nodes
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // Takes inputs in the graph's order, as stored values (integers, where quantized). Throws BadInput if they do not
  // match the graph, and a Refusal that names the layer if one fails.
  Tensors run(const Tensors& inputs, const Observer& observe = {}) const;

 private:
  class Plan;
  std::unique_ptr<Plan> plan_;
};

}  // namespace opfit
