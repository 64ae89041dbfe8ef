#include <algorithm>
#include <cmath>

#include "formats/common/einsum.h"
#include "formats/common/tables.h"
#include "formats/openvino/import/converters.h"
#include "support/limits.h"

namespace opfit::openvino {
namespace {

Value product_of(Builder& b, Value left, Value right, bool transpose_left, bool transpose_right) {
  if (left.rank() == 1)
    return b.squeeze(product_of(b, b.unsqueeze(left, {0}), right, false, transpose_right),
                     {right.rank() == 1 ? -1 : -2});
  if (right.rank() == 1) return b.squeeze(product_of(b, left, b.unsqueeze(right, {1}), transpose_left, false), {-1});
  const int rank = std::max(left.rank(), right.rank());
  return b.add(MatMul{transpose_left, transpose_right},
               {b.with_rank(left, rank), right.rank() == 2 ? right : b.with_rank(right, rank)});
}

Outcome import_mat_mul(Builder& b, const Node& n) {
  return product_of(b, n.input(0), n.input(1), n.attributes.flag("transpose_a"), n.attributes.flag("transpose_b"));
}

Outcome import_einsum(Builder& b, const Node& n) { return einsum(b, n.attributes.text("equation"), n.inputs); }

Outcome import_attention(Builder& b, const Node& n) {
  if (n.inputs.size() > 5) return refuse("attention sinks are not supported");
  const Value query = n.input(0);
  require_rank(query, 2, limits::kRank);
  Value scale = n.optional_input(4);
  if (!scale) scale = b.unary(UnaryFn::rsqrt, b.cast(b.dim(query.dim(-1)), query.dtype()));
  Value scores = product_of(b, b.times(query, b.reshape(scale, {})), n.input(1), false, true);
  Value mask = n.optional_input(3);
  const bool is_causal = n.attributes.flag("causal");
  if (is_causal) mask = b.less_equal(b.iota(scores.dim(-1)), b.unsqueeze(b.iota(scores.dim(-2)), {1}));
  // For a query whose keys are all masked, OpenVINO gives NaN, which exporters then replace by 0. Some runtimes do not
  // propagate NaN, so such rows are zeroed here.
  Value sees_a_key;
  if (mask && mask.dtype() == DType::boolean) {
    if (!is_causal)
      sees_a_key = b.reduce(ReduceFn::max, b.cast(b.with_rank(mask, scores.rank()), scores.dtype()), {-1});
    mask = b.select(mask, b.like(scores, 0), b.like(scores, std::numeric_limits<float>::lowest()));
  }
  if (mask) scores = b.plus(scores, mask);
  const Value y = product_of(b, b.add(Softmax{scores.rank() - 1}, scores), n.input(2), false, false);
  return sees_a_key && known_scalar(sees_a_key) != 1 ? b.times(y, sees_a_key) : y;
}

void require_usual_cell(const Node& n, Cell cell) {
  const Strings usual = cell == Cell::lstm  ? Strings{"sigmoid", "tanh", "tanh"}
                        : cell == Cell::gru ? Strings{"sigmoid", "tanh"}
                                            : Strings{"tanh"};
  const Strings given = split_list(lowercase(n.attributes.text("activations", "")));
  require(given.empty() || (given.size() >= usual.size() && std::equal(usual.begin(), usual.end(), given.begin())),
          "the activations are {}; opfit supports {}", join(given, ", "), join(usual, ", "));
  const double clip = n.attributes.number("clip", 0);
  require(clip == 0 || std::isinf(clip), "clip is {}; opfit supports only 0", clip);
  require(n.attributes.text("input_forget", "false") == "false", "input_forget is not supported");
}

Value in_core_order(Builder& b, const Node& n, Value gates, Cell cell, int64_t hidden) {
  if (cell != Cell::lstm) return gates;
  choice(n, "weights_format", {"fico", "icof", "ifco", "ifoc", "iofc"});
  const std::string order = lowercase(n.attributes.text("weights_format", "fico"));
  Ints rows;
  for (const char gate : std::string_view("iofc")) {
    const Ints block = axis_range(0, hidden);
    for (const int64_t row : block) rows.push_back(static_cast<int64_t>(order.find(gate)) * hidden + row);
  }
  return b.gather(gates, b.ints(rows), 0);
}

// One direction. `x` is [T, B, I], `states` are [B, H], and `weights` are W, R and perhaps B.
Values recur(Builder& b, const Node& n, Cell cell, bool reverse, Value x, const Values& states, const Values& weights) {
  require_usual_cell(n, cell);
  require_rank(weights.at(1), 2, 2);
  const int64_t hidden = table_length(weights[1].dim(1));
  const int64_t rows = gate_count(cell) * hidden;
  require(weights[1].dim(0) == rows, "the recurrent weights are {}, not [{},{}]", weights[1].shape(), rows, hidden);
  const Recurrent op{cell, reverse, cell == Cell::gru && n.attributes.flag("linear_before_reset")};
  Value state_bias = b.full({rows}, 0, x.dtype());
  Value input_bias = weights.size() > 2 ? weights[2] : state_bias;
  if (op.linear_before_reset && weights.size() > 2) {
    state_bias = b.pad(b.slice(input_bias, 0, rows, hidden), {2 * hidden}, {0});
    input_bias = b.slice(input_bias, 0, 0, rows);
  }
  Values inputs{x};
  for (const Value gates : {weights[0], weights[1], input_bias})
    inputs.push_back(in_core_order(b, n, gates, cell, hidden));
  inputs.push_back(state_bias);
  inputs.insert(inputs.end(), states.begin(), states.end());
  return b.add_all(op, inputs);
}

Values inputs_from(const Node& n, size_t first, size_t end) {
  Values inputs;
  for (size_t i = first; i < end; ++i) inputs.push_back(n.input(i));
  return inputs;
}

void require_no_peepholes(const Node& n, size_t index) {
  require(!n.optional_input(index) || known_scalar(n.input(index)) == 0, "peephole weights are not supported");
}

template <Cell kCell>
Outcome import_cell(Builder& b, const Node& n) {
  const size_t weights = kCell == Cell::lstm ? 3 : 2;
  require_no_peepholes(n, weights + 3);
  const Values results = recur(b, n, kCell, false, b.unsqueeze(n.input(0), {0}), inputs_from(n, 1, weights),
                               inputs_from(n, weights, std::min(n.inputs.size(), weights + 3)));
  return Values(results.begin() + 1, results.end());
}

template <Cell kCell>
Outcome import_sequence(Builder& b, const Node& n) {
  const size_t lengths = kCell == Cell::lstm ? 3 : 2;
  require_rank(n.input(0), 3, 3);
  require_no_peepholes(n, lengths + 4);
  const Value x = b.transpose(n.input(0), {1, 0, 2});
  if (!holds_only(n.input(lengths), x.dim(0))) return refuse("its sequences may be shorter than its input");
  const size_t direction = choice(n, "direction", {"forward", "reverse", "bidirectional"});

  std::vector<Values> parts(lengths);
  for (int side = 0; side < (direction == 2 ? 2 : 1); ++side) {
    Values states = inputs_from(n, 1, lengths);
    Values weights = inputs_from(n, lengths + 1, lengths + 4);
    for (Value& state : states) state = b.pick(state, 1, side);
    for (Value& each : weights) each = b.pick(each, 0, side);
    Values results = recur(b, n, kCell, direction == 1 || side == 1, x, states, weights);
    results[0] = b.transpose(results[0], {1, 0, 2});
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results.at(i));
  }
  Values outputs;
  for (const Values& sides : parts) outputs.push_back(b.stack(sides, 1));
  return outputs;
}

}  // namespace

OpConverters linear_converters() {
  return {{"Einsum", import_einsum},
          {"GRUCell", import_cell<Cell::gru>, kStays},
          {"GRUSequence", import_sequence<Cell::gru>},
          {"LSTMCell", import_cell<Cell::lstm>, kStays},
          {"LSTMSequence", import_sequence<Cell::lstm>},
          {"MatMul", import_mat_mul},
          {"RNNCell", import_cell<Cell::rnn>, kStays},
          {"RNNSequence", import_sequence<Cell::rnn>},
          {"ScaledDotProductAttention", import_attention, kStays}};
}

}  // namespace opfit::openvino
