#include <algorithm>

#include "passes/match.h"
#include "passes/passes.h"
#include "passes/quantization_facts.h"

namespace opfit {
namespace {

bool computes_on_quantized(const Node& node) {
  return node.is_core() && (node.op.traits().category == OpCategory::arithmetic || node.as<Quantize>()) &&
         std::any_of(node.inputs.begin(), node.inputs.end(), [](Value x) { return x.is_quantized(); });
}

Values unfolded(Builder& b, const Node& node) {
  const Value first = node.input(0);
  const Encoding result = node.result_encoding();
  if (node.as<Quantize>()) return {b.convert(b.dequantize(first), result)};

  // Rounding and clipping commute, so a fused activation needs no rounding before it.
  if (const auto* clip = node.as<Clip>(); clip && first.encoding() == result) {
    if (is_implied_by(*clip, result)) return {first};
    if (only_use_of<Quantize>(first)) return {b.convert(b.add(*clip, source_of(first)), result)};
  }

  Values inputs;
  for (const Value input : node.inputs) inputs.push_back(b.dequantize(input));
  Values outputs = b.add_verbatim(node.op, inputs);
  outputs[0].producer()->name = node.name;
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = b.convert(outputs[i], node.outputs[i].encoding());
  return outputs;
}

}  // namespace

void unfold_quantization(Graph& graph) {
  for_each_graph(graph, [](Graph& each) {
    for (Node* node : each.nodes()) {
      if (node->erased || !computes_on_quantized(*node)) continue;
      Builder b;
      b.replace(each, *node, unfolded(b, *node));
    }
    each.prune();
  });
}

}  // namespace opfit
