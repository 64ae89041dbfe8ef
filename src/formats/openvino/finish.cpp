#include <algorithm>
#include <cmath>

#include "formats/common/lower.h"
#include "formats/openvino/gaps.h"
#include "formats/openvino/int8_products.h"
#include "formats/openvino/lower/random.h"
#include "formats/openvino/openvino.h"
#include "formats/openvino/syntax.h"

namespace opfit::openvino {
namespace {

constexpr const char* kDecompression = R"(<rt_info><attribute name="decompression" version="0"/></rt_info>)";

Node& append_convert(Patch& patch, Value x, const Type& to) {
  Node node;
  node.dialect = kDialect;
  node.type = "Convert";
  node.version = 1;
  node.inputs = {x};
  node.attributes = {{"destination_type", element_type_of(to.dtype)}};
  return patch.append(std::move(node), {to});
}

// These nodes were lowered from Reinterprets. They do nothing, since IR's types have no scales.
void drop_idle_converts(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (node->type != "Convert" || node->inputs.size() != 1 || node->outputs.size() != 1) continue;
    const DType dtype = node->input(0).dtype();
    if (is_computable(dtype) && dtype == node->output().dtype()) Patch().supersede(graph, *node, {node->input(0)});
  }
}

// Names belong to tensors, so each port needs a tensor of its own.
void separate_outputs(Graph& graph) {
  ValueMap<std::string> owners;
  for (const Port& port : graph.inputs()) owners.emplace(port.value, port.name);
  std::vector<Port> outputs = graph.outputs();
  Patch patch;
  for (Port& port : outputs) {
    if (owners.emplace(port.value, port.name).first->second == port.name || !is_computable(port.value.dtype()))
      continue;
    port.value = append_convert(patch, port.value, port.value.type()).output();
    port.value.data().name = port.name;
  }
  patch.append_to(graph);
  graph.set_outputs(std::move(outputs));
}

bool sets_a_grid(const Node* user) {
  if (user->type == "FakeQuantize") return true;
  const Node* before = user->type == "Multiply" || user->type == "Subtract" ? user->input(0).producer() : nullptr;
  if (before && before->type == "Subtract") before = before->input(0).producer();
  return before && before->type == "Convert" && is_integer(before->input(0).dtype());
}

bool survives_halving(const Tensor& weights) {
  constexpr float kLargest = 65504;
  constexpr float kSmallest = 0x1p-24F;
  int64_t vanishing = 0;
  const float* values = weights.values<float>().data();
  for (int64_t i = 0, count = weights.count(); i < count; ++i) {
    const float size = values[i] < 0 ? -values[i] : values[i];
    if (size > kLargest && std::isfinite(size)) return false;
    vanishing += size != 0 && size < kSmallest ? 1 : 0;
  }
  return 4 * vanishing < 3 * weights.count();
}

// Small constants stay float32: halving them saves no space, and they hold settings such as a resize's scales.
bool is_worth_halving(Value value, HalfWeights mode) {
  constexpr int64_t kFew = 8;
  if (!value.is_constant() || value.dtype() != DType::float32 || value.constant().count() <= kFew) return false;
  const Tensor& weights = value.constant();
  if (value.is_output()) return false;
  if (mode == HalfWeights::all && std::none_of(value.users().begin(), value.users().end(), sets_a_grid)) {
    return survives_halving(weights);
  }
  return weights.cast(DType::float16).cast(DType::float32) == weights;
}

void halve_weights(Graph& graph, HalfWeights mode) {
  Patch patch;
  ValueSet seen;
  std::vector<std::pair<Value, Value>> replacements;
  for (const Node* node : graph.nodes()) {
    for (const Value input : node->inputs) {
      if (!seen.insert(input).second || !is_worth_halving(input, mode)) continue;
      const Tensor& weights = input.constant();
      const Tensor half =
          Tensor::deferred(input.type().with_dtype(DType::float16), [weights] { return weights.cast(DType::float16); });
      Node& convert = append_convert(
          patch, patch.constant(half, input.name().empty() ? "" : input.name() + "_compressed"), input.type());
      convert.attributes.set({kRuntimeInfo, kDecompression});
      convert.output().data().name = input.name();
      replacements.emplace_back(input, convert.output());
    }
  }
  patch.prepend_to(graph);
  for (const auto& [weights, widened] : replacements) graph.replace_uses(weights, widened);
}

void finish_entry_point(Graph& main, const LowerOptions& options) {
  for_each_graph(main, [&](Graph& graph) {
    drop_idle_converts(graph);
    if (options.has_gap(gap::kTransposedConvZeroPoint)) protect_zero_points(graph);
    if (options.kernels_saturate) avoid_saturation(graph);
    keep_noise_apart(graph);
    if (options.half_weights != HalfWeights::none) halve_weights(graph, options.half_weights);
  });
  separate_outputs(main);
  main.prune();
}

}  // namespace

void finish(Model& model, const LowerOptions& options) {
  if (!model.entry_points.empty() && !options.keeps_entry_points) {
    model.notes.push_back(
        fmt::format("OpenVINO IR holds one entry point, so {} more were left out.", model.entry_points.size()));
    model.entry_points.clear();
  }
  finish_entry_point(model.graph, options);
  for (const Body& entry : model.entry_points) finish_entry_point(*entry.graph, options);
}

}  // namespace opfit::openvino
