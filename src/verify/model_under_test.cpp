#include "verify/model_under_test.h"

#include <algorithm>

#include "formats/common/quantized_layer.h"
#include "formats/formats.h"
#include "ops/block_quantized.h"
#include "passes/edit/labels.h"
#include "passes/edit/real_port.h"
#include "runtime/entry_point.h"
#include "runtime/state.h"
#include "support/words.h"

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

void note_what_outputs_hold(const Graph& imported, std::vector<OutputSpec>& outputs) {
  const auto mixes = [](const Node& node) {
    return node.as<Conv>() || node.as<ConvTranspose>() || node.as<MatMul>() || node.as<BlockMatMul>() ||
           node.as<Normalize>();
  };
  const auto chooses = [](const Node& node) {
    return node.as<ArgReduce>() ||
           (!node.outputs.empty() && node.outputs[0] && node.output().dtype() == DType::boolean);
  };
  const auto computes = [](const Node& node) {
    return !node.is_core() || node.op.traits().category == OpCategory::arithmetic;
  };
  const Values inputs = imported.input_values();
  const ValueSet scores = values_with_trait(imported, {}, makes_scores, mixes);
  const ValueSet choices = values_with_trait(imported, {}, chooses, computes);
  const ValueSet varying = values_with_trait(
      imported, {inputs.begin(), inputs.end()}, [](const Node&) { return false; },
      [](const Node& node) { return node.as<ShapeOf>() || node.as<Dims>(); });
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value x = imported.outputs().at(i).value;
    outputs[i].quantization = quantization_behind(x);
    outputs[i].has_scores = scores.contains(x);
    outputs[i].is_choice = choices.contains(x);
    outputs[i].reads_inputs = varying.contains(x);
  }
}

// State that a conversion made explicit: the last inputs, each with one of the last outputs to match.
void mark_state(ModelUnderTest& model) {
  auto output = model.outputs.rbegin();
  for (size_t i = model.inputs.size(); i-- > 1 && output != model.outputs.rend(); ++output) {
    InputSpec& input = model.inputs[i];
    const bool has_other_output = output + 1 != model.outputs.rend();
    input.is_state =
        has_other_output && input.type.dtype == DType::float32 && input.type.is_static() && input.type == output->type;
    if (!input.is_state) return;
  }
}

ModelUnderTest imported_for_test(const Path& path, Model as_read) {
  ModelUnderTest model{.path = path, .imported = std::move(as_read)};
  const Graph& graph = model.imported.graph;
  complete_interface(model.imported);
  if (!format_of(model.format()).exporter) model.read_only = std::make_shared<Model>(model.imported.clone());
  for (const Port& port : graph.inputs()) model.inputs.push_back({port.name, port.value.type()});
  model.outputs = outputs_of(graph);
  mark_state(model);
  for (const Body& entry_graph : model.imported.entry_points) {
    model.entry_points.push_back(importer_of(model.format()).has_signature(*entry_graph.graph) ? entry_graph.name : "");
  }

  bool quantized = false;
  for_each_node(graph, [&](const Node& node) { quantized = quantized || is_quantized_layer(node); });
  try {
    importer_of(model.format()).import_ops(model.imported, {});
  } catch (const Refusal&) {  // its own runtime may still take it
  }
  note_what_outputs_hold(graph, model.outputs);

  bool half = false;
  for_each_node(graph, [&](const Node& node) {
    quantized = quantized || may_round_input(node.op);
    for (const Values* values : {&node.inputs, &node.outputs}) {
      for (const Value x : *values) {
        half = half || (x && x.is_half() && node.is_core() && !x.is_constant());
        model.has_real_numbers = model.has_real_numbers || is_real(x);
      }
    }
  });
  model.precision = quantized ? Precision::quantized : half ? Precision::half : Precision::full;
  return model;
}

}  // namespace

Types ModelUnderTest::inputs_after(size_t count) const {
  if (count >= inputs.size()) return {};
  Types types = initial_state_types(imported.graph, count);
  types.resize(inputs.size() - count);
  return types;
}

ModelUnderTest load_for_test(const Path& path, const std::vector<FixedShape>& shapes, size_t entry_point) {
  Model as_read = at_entry_point(read_model(path), entry_point);
  set_input_shapes(as_read.graph, shapes);
  ModelUnderTest model = imported_for_test(path, std::move(as_read));
  model.entry_point = entry_point;
  return model;
}

ModelUnderTest edited_for_test(const Path& path, Model edited, NamedTensors frozen) {
  ModelUnderTest model = imported_for_test(path, std::move(edited));
  model.is_edited = true;
  model.frozen = std::move(frozen);
  return model;
}

}  // namespace opfit
