#include "runtime/builtin.h"

#include "engine/engine.h"
#include "formats/formats.h"
#include "graph/model.h"
#include "passes/passes.h"
#include "runtime/entry_point.h"
#include "runtime/state.h"

namespace opfit {
namespace {

class EngineSession : public InferenceSession {
 public:
  EngineSession(Model model, EngineOptions options) : model_(std::move(model)), engine_(model_.graph, options) {}

  std::string description() const override { return "the built-in engine"; }

  Tensors run(const Tensors& inputs) override {
    Tensors typed;
    for (const Port& port : model_.graph.inputs()) {
      const Tensor& given = inputs.at(typed.size());
      // A float16 port of the file may have become float32, as it does on the file's own runtime.
      const bool is_widened = is_half(given.dtype()) && port.value.dtype() == DType::float32;
      typed.push_back(is_widened ? given.cast(DType::float32) : given.with_quantization(port.value.quantization()));
    }
    return engine_.run(typed);
  }

 private:
  Model model_;
  Engine engine_;
};

}  // namespace

std::unique_ptr<InferenceSession> load_builtin(const LoadRequest& request) {
  return load_on_engine(at_entry_point(read_model(request.model), request.entry_point), request.model,
                        !request.reference);
}

std::unique_ptr<InferenceSession> load_on_engine(Model model, const Path& path, bool tuned, int threads) {
  complete_interface(model);
  const size_t own_inputs = model.graph.inputs().size();
  const size_t layers = model.graph.size();
  block_on(importer_of(model.origin).import_ops(model, {}), path.string() + " cannot run on the built-in engine",
           layers);
  return engine_session(std::move(model), own_inputs, tuned, threads);
}

std::unique_ptr<InferenceSession> engine_session(Model model, size_t own_inputs, bool tuned, int threads) {
  const Types state = initial_state_types(model.graph, own_inputs);
  simplify(model.graph);
  set_layout(model.graph, true);
  return with_hidden_state(std::make_unique<EngineSession>(std::move(model), EngineOptions{threads, tuned}), state);
}

}  // namespace opfit
