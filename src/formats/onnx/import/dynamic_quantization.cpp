// Finds convolutions and matrix products whose input is quantized at run time, and turns them back into float ones with
// quantized weights. The two patterns are:
// x -> DynamicQuantizeLinear -> ConvInteger or MatMulInteger -> Cast -> Mul by (x's scale * the weights' scale)
// x -> DynamicQuantizeLinear -> MatMulIntegerToFloat

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/import/scaling.h"
#include "formats/onnx/onnx.h"

namespace opfit::onnx::importing {
namespace {

const Node* made_by(Value x, std::string_view type) {
  const Node* producer = x ? x.producer() : nullptr;
  return producer && producer->domain.empty() && producer->type == type ? producer : nullptr;
}

// If these are the three outputs of one DynamicQuantizeLinear, its float input. Otherwise null.
Value float_source(Value stored, Value scale, Value zero_point) {
  const Node* quantizer = made_by(stored, "DynamicQuantizeLinear");
  return quantizer && quantizer->outputs == Values{stored, scale, zero_point} ? quantizer->input(0) : Value();
}

Value emit(Builder& b, const Node& like, std::string type, Values inputs, Attributes attributes) {
  Node node;
  node.dialect = kDialect;
  node.type = std::move(type);
  node.version = like.version;
  node.name = like.name;
  node.sources = like.sources;
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
  return b.append(std::move(node), {Type::unknown(DType::float32)}).output();
}

Outcome hybrid_product(Builder& b, const Node& product, Value x, Value scale, Value zero_point, bool stays_in_onnx) {
  const Value stored = product.input(1);
  if (!x || !stored.is_constant() || !scale.is_constant() || scale.dtype() != DType::float32)
    return Outcome::no_match();
  const bool is_conv = product.type == "ConvInteger";
  if (!is_conv && stored.rank() != 2) return Outcome::no_match();
  // The scales multiply the result, so they may vary along its channels alone.
  const Dim count = scale.type().count();
  if (scale.rank() > stored.rank() || (count != 1 && scale.dim(is_conv ? 1 - stored.rank() : -1) != count)) {
    return Outcome::no_match();
  }
  const Value weights = dequantized(b, stored, {b.reshape(scale, {count}), zero_point, is_conv ? 0 : 1});
  if (!weights.made_by<Dequantize>()) return Outcome::no_match();
  if (is_conv && !stays_in_onnx) {
    // One scale for a whole feature map is coarse enough to shift a network's results, and no other runtime's hybrid
    // kernels round that way. So the rounding is kept.
    const Value rounded = emit(b, product, "DequantizeLinear", product.input(0).producer()->outputs, {});
    return emit(b, product, "Conv", {rounded, weights}, product.attributes);
  }
  Attributes attributes = product.attributes;
  attributes.set({"#dynamic", 1});
  return emit(b, product, is_conv ? "Conv" : "MatMul", {x, weights}, std::move(attributes));
}

Outcome from_scaled_integers(Builder& b, Value sums, Value scales, bool stays_in_onnx) {
  const Node* cast = made_by(sums, "Cast");
  const Node* factors = made_by(scales, "Mul");
  if (!cast || !factors || element_dtype(cast->attributes.integer("to")) != DType::float32) return Outcome::no_match();
  const Node* product = made_by(cast->input(0), "ConvInteger");
  if (!product) product = made_by(cast->input(0), "MatMulInteger");
  if (!product) return Outcome::no_match();
  const size_t fixed = factors->input(0).is_constant() ? 0 : 1;
  const Value x = float_source(product->input(0), factors->input(1 - fixed), product->optional_input(2));
  return hybrid_product(b, *product, x, factors->input(fixed), product->optional_input(3), stays_in_onnx);
}

Outcome fused(Builder& b, const Node& n, bool stays_in_onnx) {
  if (n.type == "Mul") {
    const size_t sums = made_by(n.input(0), "Cast") ? 0 : 1;
    return from_scaled_integers(b, n.input(sums), n.input(1 - sums), stays_in_onnx);
  }
  const Value x = float_source(n.input(0), n.input(2), n.optional_input(4));
  Outcome y = hybrid_product(b, n, x, n.input(3), n.optional_input(5), stays_in_onnx);
  if (!y || !n.optional_input(6)) return y;
  return emit(b, n, "Add", {y.values[0], n.input(6)}, {});
}

}  // namespace

void fuse_dynamic_quantization(Graph& graph, bool stays_in_onnx) {
  for (Node* node : graph.nodes()) {
    const bool may_end_one = node->domain.empty()
                                 ? node->type == "Mul"
                                 : node->domain == "com.microsoft" && node->type == "MatMulIntegerToFloat";
    if (node->erased || !may_end_one || node->outputs.size() != 1) continue;
    Builder b;
    if (const Outcome outcome = attempt([&] { return fused(b, *node, stays_in_onnx); }))
      b.supersede(graph, *node, outcome.values);
  }
}

}  // namespace opfit::onnx::importing
