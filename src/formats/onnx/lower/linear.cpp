#include "formats/common/arrays.h"
#include "formats/onnx/lower/dynamic.h"
#include "formats/onnx/lower/int8_movement.h"

namespace opfit::onnx {
namespace {

Value transposed_if(Builder& b, bool transposes, Value x) { return transposes ? swap_last_axes(b, x) : x; }

Value with_bias(Builder& b, Value product, const Node& n) {
  return n.inputs.size() > 2 ? b.plus(product, n.input(2)) : product;
}

Outcome lower_dynamic_mat_mul(Lowering& b, const MatMul& op, const Node& n) {
  if (!op.dynamic || n.input(1).rank() != 2) return Outcome::no_match();
  const Type& type = n.output().type();
  const Value product = integer_product(b, "MatMulInteger", transposed_if(b, op.transpose_a, n.input(0)),
                                        transposed_if(b, op.transpose_b, n.input(1)), 1, type, type.rank() - 1);
  return product ? with_bias(b, product, n) : Outcome::no_match();
}

Outcome lower_gemm(Lowering& b, const MatMul& op, const Node& n) {
  const bool has_bias = n.inputs.size() > 2;
  if (n.input(0).rank() != 2 || !n.input(0).is_float() ||
      !(has_bias || (opset(b) >= 11 && (op.transpose_a || op.transpose_b)))) {
    return Outcome::no_match();
  }
  Attributes attributes;
  if (op.transpose_a) attributes.set({"transA", 1});
  if (op.transpose_b) attributes.set({"transB", 1});
  return compute(b, "Gemm", n.inputs, n.output().type(), attributes);
}

// Flattens the batch axes so that a quantized MatMul can be a Gemm. Only Gemm is fused with its bias into one integer
// kernel.
Outcome lower_quantized_batch_as_gemm(Lowering& b, const MatMul& op, const Node& n) {
  if (n.inputs.size() < 3 || n.input(0).rank() == 2 || n.input(1).rank() != 2 || !is_dequantized(n.input(0)) ||
      !n.input(0).type().is_static()) {
    return Outcome::no_match();
  }
  const Value x = transposed_if(b, op.transpose_a, n.input(0));
  const Value rows = b.reshape(x, {-1, x.dim(-1)});
  return b.reshape(b.add(MatMul{.transpose_b = op.transpose_b}, {rows, n.input(1), n.input(2)}), n.output().shape());
}

Outcome lower_mat_mul(Lowering& b, const MatMul& op, const Node& n) {
  const Values factors{transposed_if(b, op.transpose_a, n.input(0)), transposed_if(b, op.transpose_b, n.input(1))};
  return with_bias(b, compute(b, "MatMul", factors, n.output().type()), n);
}

Outcome lower_recurrent(Lowering& b, const Recurrent& op, const Node& n) {
  const std::string_view name = op.cell == Cell::lstm ? "LSTM" : op.cell == Cell::gru ? "GRU" : "RNN";
  const DType dtype = working_dtype(b, name, n.input(0).dtype());
  const auto for_one_direction = [&](Value x) { return b.unsqueeze(b.cast(x, dtype), {0}); };
  Values inputs{b.cast(n.input(0), dtype), for_one_direction(n.input(1)), for_one_direction(n.input(2)),
                for_one_direction(b.concat({n.input(3), n.input(4)}, 0)), Value()};
  for (const Value state : std::span(n.inputs).subspan(5)) {
    inputs.push_back(known_scalar(state) == 0 ? Value() : for_one_direction(state));
  }

  Types types = n.output_types();
  for (Type& type : types) {
    type.shape.insert(type.shape.end() - 2, 1);
    type.dtype = dtype;
  }
  Attributes attributes{{"hidden_size", n.input(2).dim(1).value()}};
  if (op.reverse) attributes.set({"direction", "reverse"});
  if (op.cell == Cell::gru && op.linear_before_reset) attributes.set({"linear_before_reset", 1});
  Values results = emit_node(b, name, inputs, types, attributes).outputs;
  for (Value& result : results) result = b.cast(b.squeeze(result, {-3}), n.input(0).dtype());
  return results;
}

}  // namespace

LoweringPatterns linear_patterns() {
  return {lowering_pattern<MatMul, lower_dynamic_mat_mul>(), lowering_pattern<MatMul, lower_gemm>(),
          lowering_pattern<MatMul, lower_quantized_batch_as_gemm>(), lowering_pattern<MatMul, lower_mat_mul>(),
          lowering_pattern<Recurrent, lower_recurrent>()};
}

}  // namespace opfit::onnx
