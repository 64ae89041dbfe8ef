#include "engine/program.h"

#include "ops/all.h"
#include "ops/sparse.h"
#include "support/error.h"

namespace opfit::engine {
namespace {

// The only user of a float32 value; null if it has other users or is a graph output.
const Node* only_reader(Value value) { return value.dtype() == DType::float32 ? value.only_user() : nullptr; }

// If `node` is an Add of `value` and another value, with no broadcasting, returns that other value.
Value addend_of(const Node* node, Value value) {
  const Binary* op = node != nullptr ? node->as<Binary>() : nullptr;
  if (op == nullptr || op->fn != BinaryFn::add) return {};
  const Value other = node->inputs[node->inputs[0] == value ? 1 : 0];
  return other != value && other.type() == value.type() ? other : Value();
}

}  // namespace

std::string layer_name(const Node& node) {
  if (node.sources.empty()) return std::string(node.op_name());
  return fmt::format("{} \"{}\"", node.sources[0]->op, node.sources[0]->name);
}

Program::Program(const Graph& graph, Workspace* workspace) : graph_(&graph), workspace_(workspace) {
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
  steps_.reserve(graph.size());
  for (const Node* node : graph.nodes()) {
    if (!node->is_core()) decline("the built-in engine cannot run {}", layer_name(*node));
    Step& step = steps_.emplace_back(Step{.node = node});
    for (const Value input : node->inputs) step.inputs.push_back(find(input));
    for (const Value output : node->outputs) step.outputs.push_back(define(output));
    prepare(step);
  }
  for (const Port& port : graph.outputs()) outputs_.push_back(find(port.value));
  plan_fusions(slot_of);
  plan_releases();
}

void Program::prepare(Step& step) {
  const Node& node = *step.node;
  if (node.as<Loop>() != nullptr) step.bodies.emplace_back(node.body("body"), workspace_);
  if (node.as<If>() != nullptr) {
    for (const char* role : {"then", "else"}) step.bodies.emplace_back(node.body(role), workspace_);
  }
  if (node.op.traits().defines_symbols) return;
  std::vector<Dim> symbols;
  node.op.collect_symbols(symbols);
  step.has_symbols = !symbols.empty();

  Tensors constants;
  for (const size_t slot : step.inputs) constants.push_back(slot < graph_->inputs().size() ? Tensor() : slots_[slot]);
  if (node.as<Dequantize>() != nullptr && constants[0]) {
    slots_[step.outputs[0]] = Tensor::deferred(node.output().type(), [stored = constants[0]] { return stored.real(); });
    step.is_constant = true;
  } else if (workspace_ != nullptr) {
    if (TunedNode tuned(node, constants, workspace_->approximate); tuned) step.tuned = std::move(tuned);
  }
}

void Program::plan_fusions(const ValueMap<size_t>& slot_of) {
  std::unordered_map<const Node*, size_t> step_of;
  for (size_t i = 0; i < steps_.size(); ++i) step_of[steps_[i].node] = i;
  for (Step& step : steps_) {
    const Conv* conv = step.node->as<Conv>();
    const bool multiplies =
        conv != nullptr || step.node->as<MatMul>() != nullptr || step.node->as<SparseConv>() != nullptr;
    if (!step.tuned || !multiplies) continue;
    const Value value = step.node->output();
    const Node* next = only_reader(value);
    // Slots are numbered in the order of their steps, so an addend in a lower slot is ready when this step runs.
    const Value addend = conv == nullptr || conv->channels_last ? addend_of(next, value) : Value();
    if (addend && (addend.is_constant() || slot_of.at(addend) < step.outputs[0])) {
      step.fusion.residual = slot_of.at(addend);
      step.fusion.steps.push_back(step_of.at(next));
      next = only_reader(next->output());
    }
    if (const Clip* clip = next != nullptr ? next->as<Clip>() : nullptr) {
      step.fusion.bounds = {.low = static_cast<float>(clip->low), .high = static_cast<float>(clip->high)};
      step.fusion.steps.push_back(step_of.at(next));
    }
  }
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

}  // namespace opfit::engine
