#pragma once

#include "engine/engine.h"
#include "engine/tuned.h"

namespace opfit::engine {

// A graph as a list of steps over numbered slots. A body is a program of its own.
class Program {
 public:
  Program(const Graph& graph, Workspace* workspace);  // with no workspace, on the reference kernels only

  // Gives the inputs their ports' quantization and binds their symbols. Refuses inputs that do not suit the graph.
  Tensors admit(const Tensors& inputs, Bindings& sizes) const;
  Tensors run(const Tensors& admitted, Bindings& sizes, const Engine::Observer& observe) const;
  Tensors call(const Tensors& inputs, const Engine::Observer& observe) const;  // both, with its own symbols

 private:
  using Slots = std::vector<size_t>;

  // An Add and a Clip that a Conv or MatMul can do as it stores its result.
  struct Fusion {
    std::optional<size_t> residual;
    Epilogue bounds;
    std::vector<size_t> steps;  // those that it does the work of
  };

  struct Step {
    const Node* node = nullptr;
    Slots inputs, outputs;
    Slots released;  // no later step reads these
    bool has_symbols = false;
    bool is_constant = false;  // its output is in place from the start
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
