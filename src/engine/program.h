#pragma once

#include "engine/engine.h"
#include "engine/tuned.h"

namespace opfit::engine {

// The execution plan of a graph: one step for each node, and one numbered slot for each tensor. A subgraph is a Program
// of its own.
class Program {
 public:
  Program(const Graph& graph, Workspace* workspace);  // with no workspace, on the reference kernels only

  // Checks the inputs against the graph's, gives them their ports' quantization, and binds the symbols in their shapes.
  Tensors admit(const Tensors& inputs, Bindings& sizes) const;
  Tensors run(const Tensors& admitted, Bindings& sizes, const Engine::Observer& observe) const;
  Tensors call(const Tensors& inputs, const Engine::Observer& observe) const;  // admit() and run(), with own symbols

 private:
  using Slots = std::vector<size_t>;

  // A following Add and Clip that are fused into the epilogue of a Conv, MatMul or SparseConv.
  struct Fusion {
    std::optional<size_t> residual;
    Epilogue bounds;
    std::vector<size_t> steps;  // the steps that were fused away
  };

  struct Step {
    const Node* node = nullptr;
    Slots inputs, outputs;
    Slots released;  // no later step reads these
    bool has_symbols = false;
    bool is_constant = false;  // never run: its output slot is filled in advance
    std::optional<TunedNode> tuned;
    Fusion fusion;
    std::vector<Program> bodies;
  };

  class Run;

  void prepare(Step& step);
  void plan_fusions(const ValueMap<size_t>& slot_of);
  void plan_releases();

  const Graph* graph_;
  Workspace* workspace_;
  Tensors slots_;  // with the constants in place; the inputs come first
  std::vector<Step> steps_;
  Slots outputs_;
};

std::string layer_name(const Node& node);

Tensors run_if(const Program& then_body, const Program& else_body, const Tensors& inputs,
               const Engine::Observer& observe);
Tensors run_loop(const Node& node, const Program& body, const Tensors& inputs, const Bindings& sizes,
                 const Engine::Observer& observe);

}  // namespace opfit::engine
