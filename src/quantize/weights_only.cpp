#include "quantize/weights_only.h"

#include "ops/builder.h"
#include "quantize/tied_tables.h"
#include "quantize/weights.h"

namespace opfit {
namespace {

constexpr int64_t kFewestWeights = 1024;  // smaller ones save nothing, and are often the sensitive ones

bool is_large_constant(Value x) {
  return x.is_constant() && x.dtype() == DType::float32 && x.constant().count() >= kFewestWeights;
}

template <class Product>
Op as_dynamic(Product op) {
  op.dynamic = true;
  return op;
}

// Gathers from an int8 table, and dequantizes only the gathered rows.
Value quantized_lookup(Builder& b, const Node& node) {
  const Statistics all = Statistics::of_all(node.input(0).constant());
  if (!all.is_finite()) return {};
  const float scale = std::max({-all.low, all.high, 1e-9F}) / 127;
  const Value table = b.convert(node.input(0), {DType::int8, Quantization::per_tensor(scale, 0)});
  return b.dequantize(b.add(node.op, {table, node.input(1)}));
}

Value quantized_product(Builder& b, const Node& node, const Scheme& scheme) {
  const Weights weights(node);
  Values inputs = node.inputs;
  inputs[1] = b.dequantize(b.constant(weights.rounded(scheme, std::nullopt, nullptr).weights, node.input(1).name()));
  if (const auto* conv = node.as<Conv>()) return b.add(as_dynamic(*conv), inputs);
  return b.add(node.as<MatMul>() ? as_dynamic(*node.as<MatMul>()) : node.op, inputs);
}

}  // namespace

void quantize_weights_only(Graph& graph, const Scheme& scheme) {
  for_each_graph(graph, [&](Graph& each) {
    const auto is_wanted = [&](const Node& node) {
      return !node.erased && !(scheme.keep_float && scheme.keep_float(node));
    };
    for (Node* node : each.nodes()) {
      if (!is_wanted(*node) || !Weights::belong_to(*node) || !is_large_constant(node->input(1))) continue;
      Builder b;
      b.apply(each, *node, quantized_product(b, *node, scheme));
    }
    look_up_tied_tables(each, scheme);
    for (Node* node : each.nodes()) {
      if (!is_wanted(*node) || !node->as<Gather>() || !is_large_constant(node->input(0))) continue;
      Builder b;
      if (const Value result = quantized_lookup(b, *node)) b.apply(each, *node, result);
    }
  });
  graph.prune();
}

}  // namespace opfit
