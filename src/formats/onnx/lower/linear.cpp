#include <algorithm>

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

// One layer for one direction, or for a forward and a backward one. Its results have an axis for the directions.
Values emit_recurrent(Lowering& b, const std::vector<const Node*>& directions) {
  const Node& n = *directions[0];
  const Recurrent& op = *n.as<Recurrent>();
  const std::string_view name = op.cell == Cell::lstm ? "LSTM" : op.cell == Cell::gru ? "GRU" : "RNN";
  const DType dtype = working_dtype(b, name, n.input(0).dtype());
  const auto stacked = [&](const Ints& operands) {
    Values rows;
    for (const Node* direction : directions) {
      Values parts;
      for (const int64_t index : operands) parts.push_back(direction->input(index));
      rows.push_back(b.cast(b.concat(parts, 0), dtype));
    }
    return b.stack(rows, 0);
  };
  Values inputs{b.cast(n.input(0), dtype), stacked({1}), stacked({2}), stacked({3, 4}), Value()};
  for (int64_t state = 5; state < std::ssize(n.inputs); ++state) {
    const auto starts_at_zero = [&](const Node* direction) { return known_scalar(direction->input(state)) == 0; };
    inputs.push_back(std::ranges::all_of(directions, starts_at_zero) ? Value() : stacked({state}));
  }

  Types types = n.output_types();
  for (Type& type : types) {
    type.shape.insert(type.shape.end() - 2, std::ssize(directions));
    type.dtype = dtype;
  }
  Attributes attributes{{"hidden_size", n.input(2).dim(1).value()}};
  if (directions.size() == 2) attributes.set({"direction", "bidirectional"});
  if (op.reverse) attributes.set({"direction", "reverse"});
  if (op.cell == Cell::gru && op.linear_before_reset) attributes.set({"linear_before_reset", 1});
  return emit_node(b, name, inputs, types, attributes).outputs;
}

Outcome lower_recurrent(Lowering& b, const Recurrent& /*op*/, const Node& n) {
  Values results = emit_recurrent(b, {&n});
  for (Value& result : results) result = b.cast(b.squeeze(result, {-3}), n.input(0).dtype());
  return results;
}

// The recurrent layer with constant weights that gives `y`, perhaps reshaped, and nothing else that is needed.
const Node* recurrence_only_for(Value y) {
  if (made_only_for_user<Reshape>(y)) y = y.producer()->input(0);
  if (!made_only_for_user<Recurrent>(y)) return nullptr;
  const Node* layer = y.producer();
  const auto is_needed = [](Value state) { return state.is_output() || !state.users().empty(); };
  const bool is_alone = y == layer->output(0) && std::ranges::none_of(std::span(layer->outputs).subspan(1), is_needed);
  const auto weights = std::span(layer->inputs).subspan(1, 4);
  return is_alone && std::ranges::all_of(weights, &Value::is_constant) ? layer : nullptr;
}

// Joins the two directions that importing made of a bidirectional layer. An NPU may have to leave their Concat to the
// CPU.
Outcome lower_both_directions(Lowering& b, const Concat& op, const Node& n) {
  const Node* forward = n.inputs.size() == 2 ? recurrence_only_for(n.input(0)) : nullptr;
  const Node* backward = forward ? recurrence_only_for(n.input(1)) : nullptr;
  if (!backward || backward->input(0) != forward->input(0) || backward->input_types() != forward->input_types()) {
    return Outcome::no_match();
  }
  const Recurrent& first = *forward->as<Recurrent>();
  const Recurrent& second = *backward->as<Recurrent>();
  const Shape& shape = n.output().shape();
  const Value y = forward->output(0);
  const Dim outer = product({shape.begin(), shape.begin() + op.axis});
  if (first.reverse || !second.reverse || first.cell != second.cell || !y.type().is_static() ||
      first.linear_before_reset != second.linear_before_reset || (outer != y.dim(0) && outer != y.dim(0) * y.dim(1))) {
    return Outcome::no_match();
  }
  const Value both = b.cast(emit_recurrent(b, {forward, backward})[0], y.dtype());
  return b.reshape(outer == y.dim(0) ? both : b.transpose(both, {0, 2, 1, 3}), shape);
}

}  // namespace

LoweringPatterns linear_patterns() {
  return {lowering_pattern<MatMul, lower_dynamic_mat_mul>(),
          lowering_pattern<MatMul, lower_gemm>(),
          lowering_pattern<MatMul, lower_quantized_batch_as_gemm>(),
          lowering_pattern<MatMul, lower_mat_mul>(),
          lowering_pattern<Recurrent, lower_recurrent>(),
          lowering_pattern<Concat, lower_both_directions>()};
}

}  // namespace opfit::onnx
