#include "formats/common/tables.h"
#include "formats/openvino/lower/spellings.h"
#include "ops/shared_weights.h"

namespace opfit::openvino {
namespace {

// The CPU device cannot load quantized weights that are a batch of single rows or columns.
Value loadable_weights(Lowering& b, Value weights) {
  const int rank = weights.rank();
  if (rank < 3 || !weights.made_by<Dequantize>() || (weights.dim(rank - 2) != 1 && weights.dim(rank - 1) != 1)) {
    return weights;
  }
  const std::optional<Tensor> values = known_values(weights);
  return values ? b.constant(*values) : weights;
}

// The CPU device knows packed weights by their address and shape, so all layers that share a square matrix must read it
// in one orientation.
bool is_shared_square(Value weights) {
  if (!is_weights(weights) || weights.rank() != 2 || weights.dim(0) != weights.dim(1)) return false;
  return is_shared(weights.is_constant() ? weights : weights.producer()->input(0));
}

Outcome lower_mat_mul(Lowering& b, const MatMul& op, const Node& n) {
  if (op.transpose_b && is_shared_square(n.input(1))) {
    Values inputs = n.inputs;
    inputs[1] = b.transpose(inputs[1], {1, 0});
    return b.add(MatMul{op.transpose_a, false, op.dynamic}, inputs, n.result_encoding());
  }
  const Value product = emit(b, {"MatMul"}, {n.input(0), loadable_weights(b, n.input(1))}, real_result(n),
                             {{"transpose_a", op.transpose_a}, {"transpose_b", op.transpose_b}});
  return n.optional_input(2) ? b.plus(product, n.input(2)) : product;
}

// One direction's weights or biases. OpenVINO orders an LSTM's gates f, i, c, o.
Value gates_for_openvino(Lowering& b, Value x, Cell cell, int64_t hidden) {
  if (cell == Cell::lstm) {
    Ints rows;
    for (const int64_t gate : {2, 0, 3, 1}) {
      for (int64_t row = 0; row < table_length(hidden); ++row) rows.push_back(gate * hidden + row);
    }
    x = b.gather(x, b.ints(rows), 0);
  }
  return b.unsqueeze(x, {0});
}

Value bias_of(Lowering& b, const Recurrent& op, const Node& n, int64_t hidden) {
  const auto real = [&](Value x) { return known_values(x) ? b.constant(*known_values(x)) : x; };
  const Value of_input = real(n.input(3));
  const Value of_state = real(n.input(4));
  const Value sum = b.plus(of_input, of_state);
  if (op.cell != Cell::gru || !op.linear_before_reset) return sum;
  return b.concat({b.slice(sum, 0, 0, 2 * hidden), b.slice(of_input, 0, 2 * hidden, hidden),
                   b.slice(of_state, 0, 2 * hidden, hidden)},
                  0);
}

Outcome lower_recurrent(Lowering& b, const Recurrent& op, const Node& n) {
  const Value x = n.input(0);
  const Kind kind = real_result(n).kind;
  const Dim steps = x.dim(0);
  const Dim batch = x.dim(1);
  const int64_t hidden = n.input(2).dim(1).value();

  Values inputs{b.transpose(x, {1, 0, 2})};
  Types outputs{{kind, {batch, 1, steps, hidden}}};
  for (size_t i = 5; i < n.inputs.size(); ++i) {
    inputs.push_back(b.unsqueeze(n.input(i), {1}));
    outputs.push_back({kind, {batch, 1, hidden}});
  }
  // Read off the sequence itself, since a reader could not tell that a formula gives the same length.
  const Value length = steps.is_known() ? b.dims({steps}) : b.slice(b.add(ShapeOf{}, inputs[0]), 0, 1, 1);
  inputs.push_back(b.broadcast_to(length, {batch}));
  for (const Value weights : {n.input(1), n.input(2), bias_of(b, op, n, hidden)}) {
    inputs.push_back(gates_for_openvino(b, weights, op.cell, hidden));
  }

  Attributes attributes{{"direction", op.reverse ? "reverse" : "forward"},
                        {"hidden_size", hidden},
                        {"activations", op.cell == Cell::lstm  ? "sigmoid,tanh,tanh"
                                        : op.cell == Cell::gru ? "sigmoid,tanh"
                                                               : "tanh"},
                        {"activations_alpha", ""},
                        {"activations_beta", ""},
                        {"clip", 0.0}};
  if (op.cell == Cell::gru) attributes.set({"linear_before_reset", op.linear_before_reset});
  const char* type = op.cell == Cell::lstm ? "LSTMSequence" : op.cell == Cell::gru ? "GRUSequence" : "RNNSequence";
  Values results = emit_node(b, {type, 5}, inputs, outputs, attributes).outputs;
  for (Value& result : results) result = b.squeeze(result, {1});
  results[0] = b.transpose(results[0], {1, 0, 2});
  return results;
}

}  // namespace

Spellings linear_spellings() { return {spelling<MatMul, lower_mat_mul>(), spelling<Recurrent, lower_recurrent>()}; }

}  // namespace opfit::openvino
