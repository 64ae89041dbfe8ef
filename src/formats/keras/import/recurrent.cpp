#include "formats/keras/import/converters.h"
#include "formats/keras/word_list.h"

namespace opfit::keras::importing {
namespace {

constexpr std::string_view kSettings =
    "activation dropout go_backwards implementation input_dim input_length recurrent_activation recurrent_dropout "
    "reset_after return_sequences return_state stateful unit_forget_bias units unroll use_bias use_cudnn "
    "zero_output_for_mask";

// One direction of a layer. Time comes first. Gates are in Keras's order: i, f, c, o and z, r, h.
struct Direction {
  Call layer;
  Cell cell = Cell::rnn;
  bool is_backward = false;
  bool zeroes_masked_steps = false;
  Value x, mask;
  Value kernel, recurrent_kernel, bias, recurrent_bias;
  Values state;
};

struct Result {
  Value sequence;  // [T, B, H], in the order of the input
  Value last;
  Values state;
};

Cell cell_of(const Call& layer) {
  require(is_one_of(layer.type(), "LSTM GRU SimpleRNN"), "it wraps a {}", layer.type());
  return layer.type() == "LSTM" ? Cell::lstm : layer.type() == "GRU" ? Cell::gru : Cell::rnn;
}

size_t weight_count(const Call& layer) { return layer.flag("use_bias", true) ? 3 : 2; }

Direction direction_of(Builder& b, const Call& c, const Call& layer, const Values& weights, const Values& state) {
  require(!layer.flag("stateful"),
          "it is stateful; build it with return_state=True and an initial_state input instead");
  if (layer.number("dropout", 0) > 0 || layer.number("recurrent_dropout", 0) > 0) require_inference(layer);
  const Value x = as_float(b, c.tensor(sequence_argument(c)));
  require_rank(x, 3);
  Direction d{.layer = layer,
              .cell = cell_of(layer),
              .is_backward = layer.flag("go_backwards"),
              .zeroes_masked_steps = layer.flag("zero_output_for_mask"),
              .x = b.transpose(x, {1, 0, 2}),
              .kernel = weights[0],
              .recurrent_kernel = weights[1]};
  if (const Value mask = c.has("mask") ? c.tensor("mask") : c.mask(sequence_argument(c))) {
    require_rank(mask, 2);
    d.mask = b.unsqueeze(b.transpose(as_mask(b, mask), {1, 0}), {2});
  }

  const int64_t units = layer.positive_integers("units", 1)[0];
  const Dim width = units * gate_count(d.cell);
  require(d.kernel.rank() == 2 && d.kernel.dim(1) == width && d.recurrent_kernel.shape() == Shape{units, width},
          "its weights, {} and {}, do not fit its {} units", d.kernel.type(), d.recurrent_kernel.type(), units);
  d.bias = d.recurrent_bias = b.full({width}, 0);
  if (weights.size() > 2 && layer.flag("reset_after")) {
    require(weights[2].shape() == Shape{2, width}, "its bias, {}, does not fit reset_after", weights[2].type());
    d.bias = b.pick(weights[2], 0, 0);
    d.recurrent_bias = b.pick(weights[2], 0, 1);
  } else if (weights.size() > 2) {
    d.bias = b.reshape(weights[2], {width});
  }

  const size_t state_count = d.cell == Cell::lstm ? 2 : 1;
  require(state.empty() || state.size() == state_count, "it is given {} initial states", state.size());
  for (size_t i = 0; i < state_count; ++i) {
    d.state.push_back(state.empty() ? b.full({x.dim(0), units}, 0) : as_float(b, state[i]));
    require_rank(d.state.back(), 2);
  }
  return d;
}

bool has_activation(const Call& layer, const std::string& setting, std::string_view name) {
  return layer.kind(setting) == Call::Kind::text && layer.text(setting) == name;
}

Result as_core_op(Builder& b, const Direction& d) {
  const Dim units = d.recurrent_kernel.dim(0);
  const auto reordered = [&](Value weights) {
    if (weights.rank() == 2) weights = b.transpose(weights, {1, 0});
    if (d.cell != Cell::lstm) return weights;
    const Values gates = b.split(weights, 0, Shape(4, units));
    return b.concat({gates[0], gates[3], gates[1], gates[2]}, 0);
  };
  Values inputs{d.x, reordered(d.kernel), reordered(d.recurrent_kernel), reordered(d.bias),
                reordered(d.recurrent_bias)};
  inputs.insert(inputs.end(), d.state.begin(), d.state.end());
  const Values results = b.add_all(Recurrent{d.cell, d.is_backward, d.layer.flag("reset_after")}, inputs);
  return {results[0], results[1], Values(results.begin() + 1, results.end())};
}

// The next state. `d` holds values of the loop's body, with `x` already multiplied by the kernel.
Values step(Builder& b, const Direction& d) {
  const Value h = d.state[0];
  const Dim units = d.recurrent_kernel.dim(0);
  const auto part = [&](Value all, int index) { return b.slice(all, -1, units * index, units); };
  const auto gate = [&](Value x) { return activated(b, d.layer, x, "recurrent_activation"); };
  const Value from_state = b.add(MatMul{}, {h, d.recurrent_kernel, d.recurrent_bias});
  const Value sums = b.plus(d.x, from_state);
  if (d.cell == Cell::rnn) return {activated(b, d.layer, sums)};
  if (d.cell == Cell::lstm) {
    const Value kept = b.times(gate(part(sums, 1)), d.state[1]);
    const Value c = b.plus(kept, b.times(gate(part(sums, 0)), activated(b, d.layer, part(sums, 2))));
    return {b.times(gate(part(sums, 3)), activated(b, d.layer, c)), c};
  }
  const Value reset = gate(part(sums, 1));
  const Value recalled = d.layer.flag("reset_after") ? b.times(reset, part(from_state, 2))
                                                     : b.matmul(b.times(reset, h), part(d.recurrent_kernel, 2));
  const Value candidate = activated(b, d.layer, b.plus(part(d.x, 2), recalled));
  return {b.plus(candidate, b.times(gate(part(sums, 0)), b.minus(h, candidate)))};
}

// A masked step keeps the state, and gives zeros or the output of the step before. That output starts as zeros,
// whatever the initial state, so the loop carries it after the state.
Result as_loop(Builder& b, const Direction& d) {
  const auto in_order = [&](Value sequence) { return d.is_backward ? b.reverse(sequence, 0) : sequence; };
  const Shape item{d.x.dim(1), d.recurrent_kernel.dim(0)};
  const auto state_count = std::ssize(d.state);
  Values carried = d.state;
  if (d.mask) carried.push_back(b.full(item, 0));
  Values fixed{in_order(b.add(MatMul{}, {d.x, d.kernel, d.bias})), d.recurrent_kernel, d.recurrent_bias};
  if (d.mask) fixed.push_back(in_order(d.mask));

  const Values results = b.loop(b.dim(d.x.dim(0)), {}, carried, fixed, [&](Builder& body, const Values& in) {
    const size_t first_fixed = 1 + carried.size();
    Direction now = d;
    now.state.assign(in.begin() + 1, in.begin() + 1 + state_count);
    now.x = body.gather(in[first_fixed], in[0], 0);
    now.recurrent_kernel = in[first_fixed + 1];
    now.recurrent_bias = in[first_fixed + 2];
    Values next = step(body, now);
    Value output = next[0];
    if (d.mask) {
      const Value is_live = body.gather(in.back(), in[0], 0);
      output = body.select(is_live, output, d.zeroes_masked_steps ? Operand(0.0) : Operand(in[first_fixed - 1]));
      for (size_t i = 0; i < next.size(); ++i) next[i] = body.select(is_live, next[i], now.state[i]);
      next.push_back(output);
    }
    Values out{body.scalar(1, DType::boolean)};
    for (size_t i = 0; i < next.size(); ++i) out.push_back(body.reshape(next[i], in[1 + i].shape()));
    out.push_back(output);
    return out;
  });
  return {in_order(b.reshape(results.back(), {d.x.dim(0), item[0], item[1]})), results[d.mask ? state_count : 0],
          Values(results.begin(), results.begin() + state_count)};
}

Result run(Builder& b, const Direction& d) {
  const bool is_usual = !d.mask && has_activation(d.layer, "activation", "tanh") &&
                        (d.cell == Cell::rnn || has_activation(d.layer, "recurrent_activation", "sigmoid"));
  return is_usual ? as_core_op(b, d) : as_loop(b, d);
}

Value output_of(Builder& b, const Call& layer, const Result& result, bool is_reversed) {
  if (!layer.flag("return_sequences")) return result.last;
  return b.transpose(is_reversed ? b.reverse(result.sequence, 0) : result.sequence, {1, 0, 2});
}

// A layer that goes backwards gives its steps in the order in which it computed them.
Outcome import_recurrent(Builder& b, const Call& c) {
  const Result result = run(b, direction_of(b, c, c, c.weights(b, weight_count(c)), initial_state(c)));
  Values outputs{output_of(b, c, result, c.flag("go_backwards"))};
  if (c.flag("return_state")) outputs.insert(outputs.end(), result.state.begin(), result.state.end());
  outputs.resize(c.output_count());
  return outputs;
}

Values merged(Builder& b, const std::string& mode, Value forward, Value backward) {
  if (mode.empty()) return {forward, backward};
  if (mode == "concat") return {b.concat({forward, backward}, -1)};
  if (mode == "sum") return {b.plus(forward, backward)};
  if (mode == "mul") return {b.times(forward, backward)};
  require(mode == "ave", "its merge_mode is \"{}\"", mode);
  return {b.times(b.plus(forward, backward), 0.5)};
}

Outcome import_bidirectional(Builder& b, const Call& c) {
  const Call first = c.inner("layer", kSettings);
  const Call second = c.has("backward_layer") ? c.inner("backward_layer", kSettings) : first;
  const Values weights = c.weights(b, weight_count(first) + weight_count(second));
  const auto second_weights = weights.begin() + static_cast<int64_t>(weight_count(first));
  const Values state = initial_state(c);
  const auto second_state = state.begin() + std::ssize(state) / 2;
  Direction forward =
      direction_of(b, c, first, Values(weights.begin(), second_weights), Values(state.begin(), second_state));
  Direction backward =
      direction_of(b, c, second, Values(second_weights, weights.end()), Values(second_state, state.end()));
  backward.is_backward = !forward.is_backward;
  forward.zeroes_masked_steps = backward.zeroes_masked_steps = first.flag("return_sequences");

  const Result ahead = run(b, forward);
  const Result back = run(b, backward);
  Values outputs = merged(b, c.text("merge_mode", ""), output_of(b, first, ahead, forward.is_backward),
                          output_of(b, first, back, forward.is_backward));
  if (first.flag("return_state")) {
    outputs.insert(outputs.end(), ahead.state.begin(), ahead.state.end());
    outputs.insert(outputs.end(), back.state.begin(), back.state.end());
  }
  outputs.resize(c.output_count());
  return outputs;
}

}  // namespace

LayerConverters recurrent_layers() {
  return {
      {"Bidirectional", import_bidirectional, "backward_layer layer merge_mode",
       "x|inputs|sequences initial_state mask"},
      {"GRU LSTM SimpleRNN", import_recurrent, kSettings, "x|inputs|sequences initial_state mask"},
  };
}

}  // namespace opfit::keras::importing
