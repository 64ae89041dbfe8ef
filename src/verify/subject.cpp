#include "verify/subject.h"

#include <algorithm>

#include "formats/formats.h"
#include "formats/tflite/extras.h"
#include "graph/words.h"
#include "passes/edit.h"
#include "passes/edit/real_port.h"
#include "verify/raised.h"

namespace opfit {
namespace {

bool is_real(Value x) { return x && (x.is_float() || x.is_quantized()); }

bool selects_by_score(const Node& node) {
  std::string name = lowercase(node.op_name());
  std::erase(name, '_');
  for (const char* part : {"detection", "nonmaxsuppression", "nms", "topk", "proposal"}) {
    if (name.find(part) != std::string::npos) return true;
  }
  bool found = false;
  for (const Body& body : node.bodies) {
    for (const Node* inner : body.graph->nodes()) found = found || selects_by_score(*inner);
  }
  return found;
}

std::vector<OutputSpec> outputs_of(const Graph& graph) {
  ValueSet ranked;
  for (const Node* node : graph.nodes()) {
    const bool follows =
        std::any_of(node->inputs.begin(), node->inputs.end(), [&](Value x) { return ranked.contains(x); });
    if (follows || selects_by_score(*node)) ranked.insert(node->outputs.begin(), node->outputs.end());
  }
  ranked.erase(Value());
  std::vector<OutputSpec> outputs;
  for (const Port& port : graph.outputs())
    outputs.push_back({port.name, port.value.type(), ranked.contains(port.value)});
  return outputs;
}

// Each test says whether a node starts a trait, or whether it ends one that its inputs had.
template <class Starts, class Ends>
ValueSet values_with_trait(const Graph& graph, ValueSet found, const Starts& starts, const Ends& ends) {
  for (const Node* node : graph.nodes()) {
    const bool follows = std::ranges::any_of(node->inputs, [&](Value x) { return found.contains(x); });
    if (starts(*node) || (follows && !ends(*node))) found.insert(node->outputs.begin(), node->outputs.end());
  }
  return found;
}

bool makes_scores(const Node& node) {
  if (const auto* op = node.as<Softmax>()) return !op->log;
  const auto* op = node.as<Unary>();
  if (!op || op->fn != UnaryFn::sigmoid) return false;
  return std::ranges::none_of(node.output().users(), [&](const Node* user) {  // x * sigmoid(x) is an activation
    return user->as<Binary>() && std::ranges::count(user->inputs, node.input(0)) > 0;
  });
}

// A float output may be integers that were only dequantized, and then it moves in their steps.
Quantization quantization_behind(Value output) {
  Value x = output;
  while (x.is_float() && (x.made_by<Transpose>() || x.made_by<Reshape>())) x = x.producer()->input(0);
  if (!x.made_by<Dequantize>()) return encoding_of_output(output).quantization;
  const Quantization& stored = x.producer()->input(0).quantization();
  return stored.is_per_axis() ? Quantization() : stored;
}

void note_what_outputs_hold(const Graph& raised, std::vector<OutputSpec>& outputs) {
  const auto mixes = [](const Node& node) {
    return node.as<Conv>() || node.as<ConvTranspose>() || node.as<MatMul>() || node.as<Normalize>();
  };
  const auto chooses = [](const Node& node) {
    return node.as<ArgReduce>() || (!node.outputs.empty() && node.outputs[0] && node.output().kind() == Kind::boolean);
  };
  const auto computes = [](const Node& node) {
    return !node.is_core() || node.op.traits().nature == Nature::arithmetic;
  };
  const Values inputs = raised.input_values();
  const ValueSet scores = values_with_trait(raised, {}, makes_scores, mixes);
  const ValueSet choices = values_with_trait(raised, {}, chooses, computes);
  const ValueSet varying = values_with_trait(
      raised, {inputs.begin(), inputs.end()}, [](const Node&) { return false; },
      [](const Node& node) { return node.as<ShapeOf>() || node.as<Dims>(); });
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value x = raised.outputs().at(i).value;
    outputs[i].quantization = quantization_behind(x);
    outputs[i].has_scores = scores.contains(x);
    outputs[i].is_choice = choices.contains(x);
    outputs[i].reads_inputs = varying.contains(x);
  }
}

// State that a conversion made explicit: the last inputs, each with one of the last outputs to match.
void mark_state(Subject& subject) {
  auto output = subject.outputs.rbegin();
  for (size_t i = subject.inputs.size(); i-- > 1 && output != subject.outputs.rend(); ++output) {
    InputSpec& input = subject.inputs[i];
    const bool has_other_output = output + 1 != subject.outputs.rend();
    input.is_state =
        has_other_output && input.type.kind == Kind::float32 && input.type.is_static() && input.type == output->type;
    if (!input.is_state) return;
  }
}

}  // namespace

Types Subject::inputs_after(size_t count) const {
  Types types;
  for (size_t i = count; i < inputs.size(); ++i) types.push_back(inputs[i].type);
  return types;
}

Subject study(const Path& path, const std::vector<FixedShape>& shapes, size_t entry_point) {
  Subject subject{.path = path, .entry_point = entry_point, .raised = at_entry_point(read_model(path), entry_point)};
  Graph& graph = subject.raised.graph;
  for (const FixedShape& shape : shapes) set_input_shape(graph, shape.input, shape.sizes);
  complete_interface(subject.raised);
  for (const Port& port : graph.inputs()) subject.inputs.push_back({port.name, port.value.type()});
  subject.outputs = outputs_of(graph);
  mark_state(subject);
  for (const Body& sibling : subject.raised.siblings) {
    subject.siblings.push_back(sibling.graph->extras.has(tflite::extra::kSignatureKeys) ? sibling.name : "");
  }

  bool quantized = false;
  for_each_node(graph, [&](const Node& node) { quantized = quantized || is_quantized_layer(node); });
  try {
    format_of(subject.format()).raise(subject.raised, {});
  } catch (const Refusal&) {  // its own runtime may still take it
  }
  note_what_outputs_hold(graph, subject.outputs);

  bool half = false;
  for_each_node(graph, [&](const Node& node) {
    for (const Values* values : {&node.inputs, &node.outputs}) {
      for (const Value x : *values) {
        half = half || (x && x.is_half() && node.is_core() && !x.is_constant());
        subject.has_real_numbers = subject.has_real_numbers || is_real(x);
      }
    }
  });
  subject.precision = quantized ? Precision::quantized : half ? Precision::half : Precision::full;
  return subject;
}

// ONNX and IR mark quantization by ops, TFLite by types.
bool is_quantized_layer(const Node& as_read) {
  const std::string& op = as_read.type;
  if (op.starts_with("QLinear") || op.find("Integer") != std::string::npos) return true;
  if (op.find("Quantize") != std::string::npos || op == "DequantizeLinear" || op == "QGemm") return true;
  return std::any_of(as_read.inputs.begin(), as_read.inputs.end(), [](Value x) { return x && x.is_quantized(); });
}

}  // namespace opfit
