#include "engine/program.h"
#include "ops/control.h"
#include "ops/sizes.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace opfit::engine {
namespace {

void bind_new_symbols(const Type& type, const Tensor& tensor, Bindings& sizes) {
  for (int axis = 0; axis < type.rank() && axis < tensor.rank(); ++axis) {
    if (type.shape[axis].is_symbol()) sizes.try_emplace(type.shape[axis], tensor.shape()[axis]);
  }
}

bool has_shape(const Tensor& tensor, const Type& type, const Bindings& sizes) {
  if (tensor.rank() != type.rank()) return false;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const Dim size = type.shape[axis];
    if (!may_equal(size.is_known() ? size : size.substituted(sizes), tensor.shape()[axis])) return false;
  }
  return true;
}

void learn_sizes(const Node& node, const Tensors& results, Bindings& sizes) {
  require(results.size() == node.outputs.size(), "it gave {} results, not {}", results.size(), node.outputs.size());
  if (const auto* op = node.as<AsDim>(); op != nullptr && op->symbol.is_symbol()) {
    const int64_t value = results[0].ints()[0];
    require(value >= 0 || op->symbol.low() < 0, "a size is {}, but must not be negative", value);
    sizes[op->symbol] = value;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const Type& type = node.outputs[i].type();
    if (node.op.traits().defines_symbols) {
      for (const Dim size : type.shape) sizes.erase(size);
    }
    bind_new_symbols(type, results[i], sizes);
    if (results[i].dtype() != type.dtype || !has_shape(results[i], type, sizes))
      decline("it gave {}, where {} was expected", results[i].type(), type);
  }
}

}  // namespace

// The state of one execution of a Program.
class Program::Run {
 public:
  Run(const Program& program, Bindings& sizes, const Engine::Observer& observe)
      : program_(program), sizes_(sizes), observe_(observe), slots_(program.slots_), is_done_(program.steps_.size()) {}

  Tensors operator()(const Tensors& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      slots_[i] = inputs[i];
      if (observe_) observe_(program_.graph_->inputs()[i].value, slots_[i]);
    }
    for (size_t index = 0; index < program_.steps_.size(); ++index) {
      poll_interrupt();
      const Step& step = program_.steps_[index];
      if (!step.is_constant && !is_done_[index]) perform(step);
      for (size_t i = 0; observe_ && i < step.outputs.size(); ++i) {
        observe_(step.node->outputs[i], slots_[step.outputs[i]]);
      }
      for (const size_t slot : step.released) slots_[slot] = {};
    }
    return read(program_.outputs_);
  }

 private:
  Tensors read(const Slots& wanted) const {
    Tensors tensors;
    tensors.reserve(wanted.size());
    for (const size_t slot : wanted) tensors.push_back(slots_[slot]);
    return tensors;
  }

  void perform(const Step& step) {
    try {
      const Op op = step.has_symbols ? step.node->op.substituted(sizes_) : step.node->op;
      const Tensors inputs = read(step.inputs);
      if (!observe_ && !step.fusion.steps.empty() && perform_fused(step, op, inputs)) return;
      keep(step, compute(step, op, inputs));
    } catch (const Refusal& refusal) {
      decline("{} failed: {}", layer_name(*step.node), refusal.what());
    }
  }

  bool perform_fused(const Step& step, const Op& op, const Tensors& inputs) {
    const Fusion& fusion = step.fusion;
    const Tensor residual = fusion.residual ? slots_[*fusion.residual] : Tensor();
    Tensors results = step.tuned->run(op, inputs, *program_.workspace_, fusion.bounds, residual);
    if (results.empty()) return false;
    for (const size_t index : fusion.steps) is_done_[index] = true;
    keep(program_.steps_[fusion.steps.back()], std::move(results));
    return true;
  }

  Tensors compute(const Step& step, const Op& op, const Tensors& inputs) const {
    if (op.as<If>() != nullptr) return run_if(step.bodies[0], step.bodies[1], inputs, observe_);
    if (op.as<Loop>() != nullptr) return run_loop(*step.node, step.bodies[0], inputs, sizes_, observe_);
    Tensors results = step.tuned ? step.tuned->run(op, inputs, *program_.workspace_) : Tensors();
    if (results.empty()) results = op.run(inputs, step.node->result_encoding());
    return results;
  }

  void keep(const Step& step, Tensors results) {
    learn_sizes(*step.node, results, sizes_);
    for (size_t i = 0; i < results.size(); ++i) slots_[step.outputs[i]] = std::move(results[i]);
  }

  const Program& program_;
  Bindings& sizes_;
  const Engine::Observer& observe_;
  Tensors slots_;
  std::vector<bool> is_done_;  // for each step
};

Tensors Program::admit(const Tensors& inputs, Bindings& sizes) const {
  const std::vector<Port>& ports = graph_->inputs();
  require(inputs.size() == ports.size(), "the model takes {} inputs, but got {}", ports.size(), inputs.size());
  for (size_t i = 0; i < ports.size(); ++i) bind_new_symbols(ports[i].value.type(), inputs[i], sizes);
  Tensors admitted;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Type& type = ports[i].value.type();
    const Tensor& given = inputs[i];
    require(static_cast<bool>(given), "the input \"{}\" is missing", ports[i].name);
    if (given.dtype() != type.dtype || !has_shape(given, type, sizes)) {
      decline("the input \"{}\" must be {}, but is {}", ports[i].name, type, given.type());
    }
    if (!given.quantization().empty() && type.is_quantized() && given.quantization() != type.quantization) {
      decline("the input \"{}\" must be stored as {}, not as {}", ports[i].name, type.encoding(),
              given.type().encoding());
    }
    admitted.push_back(given.with_quantization(type.quantization));
  }
  return admitted;
}

Tensors Program::run(const Tensors& admitted, Bindings& sizes, const Engine::Observer& observe) const {
  return Run(*this, sizes, observe)(admitted);
}

Tensors Program::call(const Tensors& inputs, const Engine::Observer& observe) const {
  Bindings sizes;
  return run(admit(inputs, sizes), sizes, observe);
}

}  // namespace opfit::engine
