#include "quantize/weights_only.h"

#include <algorithm>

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

// Tables that are no matrices, or whose rows are too short for a scale each, get one scale. Only the rows that are
// looked up are dequantized. Returns the number of weights.
int64_t quantize_other_tables(Graph& graph, const WeightScheme& scheme) {
  const auto looks_up_rows = [](const Node* node) { return node->as<Gather>() && node->as<Gather>()->axis == 0; };
  int64_t count = 0;
  for (Node* node : graph.nodes()) {
    if (node->erased || !looks_up_rows(node) || scheme.keeps_float(*node)) continue;
    const Value table = node->input(0);
    if (!is_large_float_constant(table) || !std::ranges::all_of(table.users(), looks_up_rows)) continue;
    const Statistics all = Statistics::of_all(table.constant());
    // A row of one number is no embedding, and may have to be exact.
    if (!all.is_finite() || table.type().count() == table.dim(0)) continue;
    count += table.constant().count();
    const float scale = std::max({-all.low, all.high, 1e-9F}) / 127;
    Builder b;
    const Value rounded = b.convert(table, {DType::int8, Quantization::per_tensor(scale, 0)});
    b.apply(graph, *node, b.dequantize(b.add(node->op, {rounded, node->input(1)})));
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
      summary.in_eight_bits += quantize_other_tables(graph, scheme);
      if (scheme.rounds_inputs) allow_input_rounding(graph, scheme);
    });
    entry->prune();
  }
  return summary;
}

}  // namespace opfit
