#include "engine/engine.h"

#include "engine/program.h"
#include "support/error.h"

namespace opfit {

class Engine::Plan {
 public:
  Plan(const Graph& graph, EngineOptions options)
      : workspace{engine::ThreadPool(options.threads), engine::Buffers(), options.approximate},
        program(graph, options.tuned ? &workspace : nullptr) {}

  engine::Workspace workspace;
  engine::Program program;
};

Engine::Engine(const Graph& graph, EngineOptions options) : plan_(std::make_unique<Plan>(graph, options)) {}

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
