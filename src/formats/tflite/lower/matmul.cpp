#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/tflite/lower/families.h"
#include "formats/tflite/lower/weights.h"

namespace opfit::tflite::patterns {
namespace {

bool is_one_matrix(Value x) {
  return std::all_of(x.shape().begin(), x.shape().end() - 2, [](Dim size) { return size == 1; });
}

struct DenseForm {
  const char* activation = kNoActivation;
  bool keeps_rank = true;  // use keep_num_dims, which older runtimes lack; otherwise reshape around the op
  bool rounds_again = false;
};

Outcome emit_fully_connected(Lowering& b, const MatMul& op, const Node& n, const DenseForm& form) {
  if (!is_one_matrix(n.input(1))) return Outcome::no_match();
  const Value matrix = b.reshape(n.input(1), {n.input(1).dim(-2), n.input(1).dim(-1)});
  const Value weights = op.transpose_b ? matrix : swap_last_axes(b, matrix);
  Value x = op.transpose_a ? swap_last_axes(b, n.input(0)) : n.input(0);
  if (weights.type().count() == 0) return refuse("the weights are empty, which FULLY_CONNECTED does not allow");

  Shape shape = n.output().shape();
  if (!form.keeps_rank) {
    shape = {product(Shape(shape.begin(), shape.end() - 1)), shape.back()};
    x = b.reshape(x, {shape.front(), x.dim(-1)});
  }
  const Layer layer = prepare_layer(b, n, x, weights,
                                    {.op = "FULLY_CONNECTED", .hybrid = op.dynamic, .rounds_again = form.rounds_again});
  Attributes options{{"fused_activation_function", form.activation}, {"keep_num_dims", shape.size() > 2}};
  if (layer.x.is_float() && layer.weights.is_quantized()) options.set({"asymmetric_quantize_inputs", 1});
  const Value result = b.emit("FULLY_CONNECTED", {layer.x, layer.weights, layer.bias},
                              Type{layer.result.dtype, shape, layer.result.quantization}, std::move(options));
  return b.reshape(b.convert(result, n.output().encoding()), n.output().shape());
}

Outcome lower_fully_connected(Lowering& b, const MatMul& op, const Node& n) {
  return build_fully_connected(b, op, n, kNoActivation);
}

Outcome lower_flat_fully_connected(Lowering& b, const MatMul& op, const Node& n) {
  if (n.output().rank() == 2 || !is_weights(n.input(1))) return Outcome::no_match();
  return emit_fully_connected(b, op, n, {.keeps_rank = false});
}

Outcome lower_batch_matmul(Lowering& b, const MatMul& op, const Node& n) {
  constexpr std::string_view kName = "BATCH_MATMUL";
  expect_one_dtype(kName, n, n.optional_input(2) ? kFloat : kFloat | kQInt8 | kQInt16);
  expect_rank(kName, n.output().rank(), 5);
  const Value result = b.emit(kName, {n.input(0), n.input(1)}, n.output().type(),
                              {{"adj_x", op.transpose_a}, {"adj_y", op.transpose_b}});
  return n.optional_input(2) ? b.plus(result, n.input(2)) : result;
}

Outcome lower_with_computed_weights(Lowering& b, const MatMul& op, const Node& n) {
  if (is_weights(n.input(1))) return Outcome::no_match();
  return emit_fully_connected(b, op, n, {.keeps_rank = false});
}

Outcome lower_with_rounded_weights(Lowering& b, const MatMul& op, const Node& n) {
  if (!n.input(0).is_quantized()) return Outcome::no_match();
  return emit_fully_connected(b, op, n, {.keeps_rank = false, .rounds_again = true});
}

Outcome lower_sum_of_nothing(Lowering& b, const MatMul& op, const Node& n) {
  if (n.input(0).dim(op.transpose_a ? -2 : -1) != 0 || n.output().is_quantized()) return Outcome::no_match();
  const Value bias = n.optional_input(2);
  return b.broadcast_to(bias ? bias : b.scalar(0, n.output().dtype()), n.output().shape());
}

// No kernel multiplies matrices of plain integers.
Outcome lower_integer_matmul(Lowering& b, const MatMul& op, const Node& n) {
  if (!is_among(n.input(0).type(), kInt32 | kInt64)) return Outcome::no_match();
  const Value rows = op.transpose_a ? swap_last_axes(b, n.input(0)) : n.input(0);
  const Value columns = op.transpose_b ? n.input(1) : swap_last_axes(b, n.input(1));
  const Value products = b.times(b.unsqueeze(rows, {-2}), b.unsqueeze(columns, {-3}));
  const Value result = b.reduce(ReduceFn::sum, products, {-1}, false);
  return n.optional_input(2) ? b.plus(result, n.input(2)) : result;
}

}  // namespace

Outcome build_fully_connected(Lowering& b, const MatMul& op, const Node& n, const char* activation) {
  if (!is_weights(n.input(1))) return Outcome::no_match();
  return emit_fully_connected(b, op, n, {.activation = activation});
}

LoweringPatterns matmul_patterns() {
  return {
      lowering_pattern<MatMul, lower_sum_of_nothing>(),      lowering_pattern<MatMul, lower_integer_matmul>(),
      lowering_pattern<MatMul, lower_fully_connected>(),     lowering_pattern<MatMul, lower_flat_fully_connected>(),
      lowering_pattern<MatMul, lower_batch_matmul>(),        lowering_pattern<MatMul, lower_with_computed_weights>(),
      lowering_pattern<MatMul, lower_with_rounded_weights>()};
}

}  // namespace opfit::tflite::patterns
