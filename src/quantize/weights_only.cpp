#include "quantize/weights_only.h"

#include "ops/block_quantized.h"
#include "ops/builder.h"
#include "passes/passes.h"
#include "quantize/matrices.h"
#include "quantize/weights.h"

namespace opfit {
namespace {

Value quantized_convolution(Builder& b, const Node& node, const WeightScheme& scheme) {
  Values inputs = node.inputs;
  const Tensor rounded = Weights(node).rounded(scheme.int8, std::nullopt, nullptr).weights;
  inputs[1] = b.dequantize(b.constant(rounded, node.input(1).name()));
  if (!node.as<Conv>()) return b.add(node.op, inputs);
  Conv conv = *node.as<Conv>();
  conv.dynamic = scheme.rounds_inputs && scheme.bits == 8;
  return b.add(conv, inputs);
}

// Returns the number of weights.
int64_t quantize_convolutions(Graph& graph, const WeightScheme& scheme) {
  int64_t count = 0;
  for (Node* node : graph.nodes()) {
    if (node->erased || node->as<MatMul>() || !Weights::belong_to(*node) || scheme.keeps_float(*node)) continue;
    if (!is_large_float_constant(node->input(1)) || !Statistics::of_all(node->input(1).constant()).is_finite())
      continue;
    count += node->input(1).constant().count();
    Builder b;
    b.apply(graph, *node, quantized_convolution(b, *node, scheme));
  }
  return count;
}

// Layers whose weights were in blocks already.
void allow_input_rounding(Graph& graph, const WeightScheme& scheme) {
  for (Node* node : graph.nodes()) {
    const auto* product = node->as<BlockMatMul>();
    if (product == nullptr || product->rounding != InputRounding::none || scheme.keeps_float(*node)) continue;
    Builder b;
    b.apply(graph, *node, b.add(BlockMatMul{product->weights, InputRounding::per_block}, node->inputs));
  }
}

}  // namespace

WeightSummary quantize_weights_only(const std::vector<Graph*>& graphs, const WeightScheme& scheme,
                                    const CalibrationData& data) {
  // This comes before simplifying, which folds a normalization's gain into the next weights. Gains are small where
  // activations are large, so the weights that matter most would be rounded most coarsely.
  WeightSummary summary = quantize_matrices(graphs, scheme, data);
  for (Graph* graph : graphs) {
    simplify(*graph);
    set_layout(*graph, true);
  }
  // Simplifying can leave new products with constant weights.
  const WeightSummary rest = quantize_matrices(graphs, scheme, {});
  summary.in_four_bits += rest.in_four_bits;
  summary.in_eight_bits += rest.in_eight_bits;

  for (Graph* entry : graphs) {
    for_each_graph(*entry, [&](Graph& graph) {
      summary.in_eight_bits += quantize_convolutions(graph, scheme);
      if (scheme.rounds_inputs) allow_input_rounding(graph, scheme);
    });
    entry->prune();
  }
  return summary;
}

}  // namespace opfit
