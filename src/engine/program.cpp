#include "engine/program.h"

#include "graph/error.h"
#include "ops/control.h"
#include "ops/sizes.h"

namespace opfit::engine {
namespace {

std::string layer_name(const Node& node) {
  if (node.sources.empty()) return std::string(node.op_name());
  return fmt::format("{} \"{}\"", node.sources[0]->op, node.sources[0]->name);
}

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
    if (!has_shape(results[i], type, sizes)) decline("it gave {}, where {} was expected", results[i].type(), type);
  }
}

}  // namespace

Program::Program(const Graph& graph) : graph_(&graph) {
  ValueMap<size_t> slot_of;
  const auto define = [&](Value value) {
    slots_.push_back(value.data().constant);
    return slot_of[value] = slots_.size() - 1;
  };
  const auto find = [&](Value value) {
    if (const auto found = slot_of.find(value); found != slot_of.end()) return found->second;
    require(value.is_constant(), "nothing computes the tensor \"{}\"", value.name());
    return define(value);
  };
  for (const Port& port : graph.inputs()) define(port.value);
  for (const Node* node : graph.nodes()) {
    if (!node->is_core()) decline("the built-in engine cannot run {}", layer_name(*node));
    Step& step = steps_.emplace_back(Step{.node = node});
    for (const Value input : node->inputs) step.inputs.push_back(find(input));
    for (const Value output : node->outputs) step.outputs.push_back(define(output));
    if (node->as<Loop>() != nullptr) step.bodies.emplace_back(node->body("body"));
    if (node->as<If>() != nullptr) {
      for (const char* role : {"then", "else"}) step.bodies.emplace_back(node->body(role));
    }
  }
  for (const Port& port : graph.outputs()) outputs_.push_back(find(port.value));
  plan_releases();
}

void Program::plan_releases() {
  std::vector<bool> is_needed_later(slots_.size());
  for (const size_t slot : outputs_) is_needed_later[slot] = true;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (const auto* slots : {&step->outputs, &step->inputs}) {
      for (const size_t slot : *slots) {
        if (!is_needed_later[slot]) step->released.push_back(slot);
        is_needed_later[slot] = true;
      }
    }
  }
}

Tensors Program::admit(const Tensors& inputs, Bindings& sizes) const {
  const std::vector<Port>& ports = graph_->inputs();
  require(inputs.size() == ports.size(), "the model takes {} inputs, but got {}", ports.size(), inputs.size());
  for (size_t i = 0; i < ports.size(); ++i) bind_new_symbols(ports[i].value.type(), inputs[i], sizes);
  Tensors admitted;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Type& type = ports[i].value.type();
    const Tensor& given = inputs[i];
    require(static_cast<bool>(given), "the input \"{}\" is missing", ports[i].name);
    if (given.kind() != type.kind || !has_shape(given, type, sizes)) {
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

Tensors Program::run_step(const Step& step, const Tensors& inputs, Bindings& sizes, const Engine::Observer& observe) {
  const Node& node = *step.node;
  try {
    Tensors results;
    if (node.as<If>() != nullptr) {
      results = run_if(step.bodies[0], step.bodies[1], inputs, observe);
    } else if (node.as<Loop>() != nullptr) {
      results = run_loop(node, step.bodies[0], inputs, sizes, observe);
    } else {
      const bool is_ready = sizes.empty() || node.op.traits().defines_symbols;
      results = (is_ready ? node.op : node.op.substituted(sizes)).run(inputs, node.result_encoding());
    }
    learn_sizes(node, results, sizes);
    return results;
  } catch (const Refusal& refusal) {
    decline("{} failed: {}", layer_name(node), refusal.what());
  }
}

Tensors Program::run(const Tensors& admitted, Bindings& sizes, const Engine::Observer& observe) const {
  Tensors slots = slots_;
  for (size_t i = 0; i < admitted.size(); ++i) {
    slots[i] = admitted[i];
    if (observe) observe(graph_->inputs()[i].value, admitted[i]);
  }
  const auto read = [&](const std::vector<size_t>& wanted) {
    Tensors tensors;
    tensors.reserve(wanted.size());
    for (const size_t slot : wanted) tensors.push_back(slots[slot]);
    return tensors;
  };
  for (const Step& step : steps_) {
    Tensors results = run_step(step, read(step.inputs), sizes, observe);
    for (size_t i = 0; i < results.size(); ++i) {
      if (observe) observe(step.node->outputs[i], results[i]);
      slots[step.outputs[i]] = std::move(results[i]);
    }
    for (const size_t slot : step.released) slots[slot] = {};
  }
  return read(outputs_);
}

Tensors Program::call(const Tensors& inputs, const Engine::Observer& observe) const {
  Bindings sizes;
  return run(admit(inputs, sizes), sizes, observe);
}

}  // namespace opfit::engine
