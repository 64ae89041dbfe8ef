#include "formats/tensorflow/import/families.h"
#include "support/lists.h"

// The fused cells of tf.contrib.rnn. A weight matrix has the rows for the input first, and then those for the state.
namespace opfit::tensorflow::importing {
namespace {

Values gates_of(Builder& b, Value x, Value state, Value weights, Value bias, int64_t count) {
  const Value sums = b.plus(b.matmul(b.concat({x, state}, 1), weights), bias);
  return b.split(sums, 1, Shape(count, floor_div(sums.dim(1), count)));
}

// (x, cell, hidden, weights, three peephole vectors, bias) -> (i, cs, f, o, ci, co, h)
Values lstm_step(Builder& b, const Node& n, const Values& in) {
  require(in.size() == 8, "it has the wrong number of inputs");
  const bool is_v2 = n.type == "BlockLSTMV2";
  Values gates = gates_of(b, in[0], in[2], in[3], in[7], 4);  // input, candidate, forget, output
  if (is_v2) std::swap(gates[1], gates[2]);
  const auto gate = [&](Value sums, Value cell, Value peephole) {
    return b.unary(UnaryFn::sigmoid, n.attributes.flag("use_peephole") ? b.plus(sums, b.times(cell, peephole)) : sums);
  };
  const Value input = gate(gates[0], in[1], in[4]);
  const Value forget = gate(b.plus(gates[2], n.attributes.number("forget_bias", is_v2 ? 0 : 1)), in[1], in[5]);
  const Value candidate = b.unary(UnaryFn::tanh, gates[1]);
  Value cell = b.plus(b.times(candidate, input), b.times(in[1], forget));
  if (const double bound = n.attributes.number("cell_clip", is_v2 ? 0 : 3); bound > 0)
    cell = b.clip(cell, -bound, bound);
  const Value output = gate(gates[3], cell, in[6]);
  const Value squashed = b.unary(UnaryFn::tanh, cell);
  return {input, cell, forget, output, candidate, squashed, b.times(squashed, output)};
}

Outcome import_lstm_cell(Builder& b, const Node& n) { return lstm_step(b, n, n.inputs); }

// The first operand is the number of steps to take. The results are zero from there on.
Outcome import_block_lstm(Builder& b, const Node& n) {
  require(n.inputs.size() == 9, "it has {} inputs, not 9", n.inputs.size());
  const Value x = n.input(1);
  const Dim steps = single_size(b, n.input(0));
  Ints wanted;
  for (int64_t i = 0; i < std::ssize(n.outputs); ++i) {
    if (n.outputs[i].is_used()) wanted.push_back(i);
  }
  const Values start{n.input(2), n.input(3)};
  const Values unchanging{x, n.input(4), n.input(5), n.input(6), n.input(7), n.input(8)};
  const Values found = b.loop(b.dim(steps), {}, start, unchanging, [&](Builder& body, const Values& in) {
    const Values step =
        lstm_step(body, n, {body.gather(in[3], in[0], 0), in[1], in[2], in[4], in[5], in[6], in[7], in[8]});
    Values results{body.scalar(1, DType::boolean), body.reshape(step[1], in[1].shape()),
                   body.reshape(step[6], in[2].shape())};
    for (const int64_t i : wanted) results.push_back(body.reshape(checked_at(step, i, "its outputs"), in[2].shape()));
    return results;
  });
  Values results(n.outputs.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Value taken = b.reshape(found.at(2 + i), {steps, start[1].dim(0), start[1].dim(1)});
    results[wanted[i]] = b.pad(taken, {0, 0, 0}, {max(x.dim(0) - steps, 0), 0, 0});
  }
  return results;
}

// (x, hidden, the gates' weights, the candidate's, and their biases) -> (reset, update, candidate, hidden)
Outcome import_gru_cell(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value hidden = n.input(1);
  const Values gates = gates_of(b, x, hidden, n.input(2), n.input(4), 2);
  const Value reset = b.unary(UnaryFn::sigmoid, gates[0]);
  const Value update = b.unary(UnaryFn::sigmoid, gates[1]);
  const Value candidate = b.unary(UnaryFn::tanh, gates_of(b, x, b.times(hidden, reset), n.input(3), n.input(5), 1)[0]);
  return Values{reset, update, candidate, b.plus(b.times(update, b.minus(hidden, candidate)), candidate)};
}

}  // namespace

CheckedConverters recurrent_converters() {
  return {
      {"BlockLSTM", import_block_lstm, "forget_bias cell_clip use_peephole"},
      {"BlockLSTMV2", import_block_lstm, "cell_clip use_peephole"},
      {"GRUBlockCell", import_gru_cell},
      {"LSTMBlockCell", import_lstm_cell, "forget_bias cell_clip use_peephole"},
  };
}

}  // namespace opfit::tensorflow::importing
