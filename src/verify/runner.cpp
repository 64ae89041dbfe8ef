#include "verify/runner.h"

#include <algorithm>

#include "engine/engine.h"
#include "graph/words.h"
#include "passes/passes.h"

namespace opfit {
namespace {

class EngineRunner : public Runner {
 public:
  EngineRunner(Model model, EngineOptions options) : model_(std::move(model)), engine_(model_.graph, options) {}

  std::string description() const override { return "the built-in engine"; }

  Tensors run(const Tensors& inputs) override {
    Tensors typed;
    for (const Port& port : model_.graph.inputs()) {
      const Tensor& given = inputs.at(typed.size());
      // A float16 port of the file may have become float32, as it does on the file's own runtime.
      const bool is_widened = is_half(given.kind()) && port.value.kind() == Kind::float32;
      typed.push_back(is_widened ? given.cast(Kind::float32) : given.with_quantization(port.value.quantization()));
    }
    return engine_.run(typed);
  }

 private:
  Model model_;
  Engine engine_;
};

class StateCarrier : public Runner {
 public:
  StateCarrier(std::unique_ptr<Runner> runner, const Types& state) : runner_(std::move(runner)) {
    for (const Type& type : state) initial_.push_back(Tensor::zeros(type.kind, to_ints(type.shape)));
    state_ = initial_;
  }

  std::string description() const override { return runner_->description(); }

  Tensors run(const Tensors& inputs) override {
    Tensors all = inputs;
    all.insert(all.end(), state_.begin(), state_.end());
    Tensors outputs = runner_->run(all);
    require(outputs.size() >= state_.size(), "the model does not give its state back");
    state_.assign(outputs.end() - std::ssize(state_), outputs.end());
    outputs.resize(outputs.size() - state_.size());
    return outputs;
  }

  void reset() override {
    state_ = initial_;
    runner_->reset();
  }

 private:
  std::unique_ptr<Runner> runner_;
  Tensors initial_;
  Tensors state_;
};

}  // namespace

Runtime Runtime::parse(std::string_view text, bool reference) {
  const Strings names = {"builtin", "onnxruntime", "litert", "openvino", "tvm", "tflite-micro"};
  const Strings parts = split_list(lowercase(text), ':');
  const bool has_mode = parts.size() == 2 && (parts[1] == "reference" || parts[1] == "deployed");
  if ((parts.size() != 1 && !has_mode) || std::find(names.begin(), names.end(), parts[0]) == names.end()) {
    bad_input("\"{}\" is not a runtime; the runtimes are {}", text, join(names, ", "));
  }
  return {parts[0], has_mode ? parts[1] == "reference" : reference};
}

Runtime Runtime::own(Dialect format, bool reference) {
  return {format == Dialect::onnx ? "onnxruntime" : format == Dialect::tflite ? "litert" : "openvino", reference};
}

bool Runtime::reads(Dialect format) const {
  if (name == "onnxruntime") return format == Dialect::onnx;
  if (name == "litert" || name == "tflite-micro") return format == Dialect::tflite;
  return name != "tvm" || format != Dialect::openvino;
}

std::unique_ptr<Runner> engine_runner(Model model, size_t own_inputs, bool tuned, int threads) {
  Types state = types_of(model.graph.input_values());
  state.erase(state.begin(), state.begin() + static_cast<ptrdiff_t>(own_inputs));
  simplify(model.graph);
  set_layout(model.graph, true);
  return with_hidden_state(std::make_unique<EngineRunner>(std::move(model), EngineOptions{threads, tuned}),
                           std::move(state));
}

std::unique_ptr<Runner> with_hidden_state(std::unique_ptr<Runner> runner, Types state) {
  if (state.empty()) return runner;
  return std::make_unique<StateCarrier>(std::move(runner), state);
}

}  // namespace opfit
