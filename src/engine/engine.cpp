#include "engine/engine.h"

#include "engine/program.h"
#include "graph/error.h"

namespace opfit {

class Engine::Plan {
 public:
  explicit Plan(const Graph& graph) : program(graph) {}

  engine::Program program;
};

Engine::Engine(const Graph& graph, EngineOptions) : plan_(std::make_unique<Plan>(graph)) {}

Engine::~Engine() = default;

Tensors Engine::run(const Tensors& inputs, const Observer& observe) const {
  Bindings sizes;
  Tensors admitted;
  try {
    admitted = plan_->program.admit(inputs, sizes);
  } catch (const Refusal& refusal) {
    bad_input("{}", refusal.what());
  }
  return plan_->program.run(admitted, sizes, observe);
}

}  // namespace opfit
