#pragma once

#include "engine/engine.h"

namespace opfit::engine {

// A graph as a list of steps over numbered slots. A body is a program of its own.
class Program {
 public:
  explicit Program(const Graph& graph);

  // Gives the inputs their ports' quantization and binds their symbols. Refuses inputs that do not suit the graph.
  Tensors admit(const Tensors& inputs, Bindings& sizes) const;
  Tensors run(const Tensors& admitted, Bindings& sizes, const Engine::Observer& observe) const;
  Tensors call(const Tensors& inputs, const Engine::Observer& observe) const;  // both, with its own symbols

 private:
  struct Step {
    const Node* node = nullptr;
    std::vector<size_t> inputs, outputs;
    std::vector<size_t> released;  // slots that no later step reads
    std::vector<Program> bodies;
  };

  static Tensors run_step(const Step& step, const Tensors& inputs, Bindings& sizes, const Engine::Observer& observe);
  void plan_releases();

  const Graph* graph_;
  Tensors slots_;  // with the constants in place; the inputs come first
  std::vector<Step> steps_;
  std::vector<size_t> outputs_;
};

Tensors run_if(const Program& then_body, const Program& else_body, const Tensors& inputs,
               const Engine::Observer& observe);
Tensors run_loop(const Node& node, const Program& body, const Tensors& inputs, const Bindings& sizes,
                 const Engine::Observer& observe);

}  // namespace opfit::engine
