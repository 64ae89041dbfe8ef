#include <algorithm>
#include <array>

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/import/scaling.h"

namespace opfit::onnx::importing {
namespace {

struct Gate {
  std::string activation;
  Floats parameters;
};

// One direction of a layer. Time comes first in `x`.
struct Direction {
  Recurrent op;
  std::vector<Gate> gates;
  double clip = kInfinity;
  bool couples_input_and_forget = false;
  Value x, w, r, w_bias, r_bias;
  Values state;  // h, and for an LSTM c
  Value peepholes, lengths;
};

Strings usual_activations(Cell cell) {
  if (cell == Cell::rnn) return {"Tanh"};
  return cell == Cell::gru ? Strings{"Sigmoid", "Tanh"} : Strings{"Sigmoid", "Tanh", "Tanh"};
}

// The activations of one direction. Each consumes an entry of activation_alpha or activation_beta only if it has that
// parameter.
std::vector<Gate> gates_of(const Node& n, Cell cell, int64_t direction) {
  const Strings usual = usual_activations(cell);
  const Strings given = n.attributes.texts("activations");
  const Strings& names = given.empty() ? usual : given;
  const size_t first = given.empty() ? 0 : direction * usual.size();
  require(names.size() >= first + usual.size(), "it names only {} activations", names.size());
  std::array<Floats, 2> lists{n.attributes.numbers("activation_alpha", {}),
                              n.attributes.numbers("activation_beta", {})};
  std::vector<Gate> gates;
  for (size_t i = 0; i < first + usual.size(); ++i) {
    Gate gate{names[i]};
    for (size_t k = 0; k < parameter_count(names[i]) && !lists.at(k).empty(); ++k) {
      gate.parameters.push_back(lists.at(k).front());
      lists.at(k).erase(lists.at(k).begin());
    }
    if (i >= first) gates.push_back(std::move(gate));
  }
  return gates;
}

bool is_usual(const Direction& d) {
  const Strings usual = usual_activations(d.op.cell);
  const auto is_named = [](const Gate& gate, const std::string& name) { return gate.activation == name; };
  return std::equal(d.gates.begin(), d.gates.end(), usual.begin(), is_named) && d.clip == kInfinity &&
         !d.couples_input_and_forget && !d.peepholes && !d.lengths;
}

// Computes the next state. `d` holds values of the loop's body, with `x` already multiplied by its weights.
Values step(Builder& b, const Direction& d) {
  const Value h = d.state[0];
  const Dim hidden = d.r.dim(1);
  const auto part = [&](Value all, int index) { return b.slice(all, -1, hidden * index, hidden); };
  const auto activate = [&](size_t gate, Value x) {
    return activation(b, d.gates[gate].activation, b.clip(x, -d.clip, d.clip), d.gates[gate].parameters);
  };
  const Value from_state = b.add(MatMul{.transpose_b = true}, {h, d.r, d.r_bias});
  const Value sums = b.plus(d.x, from_state);
  if (d.op.cell == Cell::rnn) return {activate(0, sums)};

  if (d.op.cell == Cell::gru) {
    const Value update = activate(0, part(sums, 0));
    const Value reset = activate(0, part(sums, 1));
    const Value recalled = d.op.linear_before_reset
                               ? b.times(reset, part(from_state, 2))
                               : b.add(MatMul{.transpose_b = true},
                                       {b.times(reset, h), b.slice(d.r, 0, hidden * 2, hidden), part(d.r_bias, 2)});
    const Value candidate = activate(1, b.plus(part(d.x, 2), recalled));
    return {b.plus(candidate, b.times(update, b.minus(h, candidate)))};
  }

  const auto gate = [&](int index, Value c) {
    return activate(0,
                    d.peepholes ? b.plus(part(sums, index), b.times(part(d.peepholes, index), c)) : part(sums, index));
  };
  const Value input = gate(0, d.state[1]);
  const Value forget = d.couples_input_and_forget ? b.minus(1, input) : gate(2, d.state[1]);
  const Value c = b.plus(b.times(forget, d.state[1]), b.times(input, activate(1, part(sums, 3))));
  return {b.times(gate(1, c), activation(b, d.gates[2].activation, c, d.gates[2].parameters)), c};
}

// Builds the layer as a Loop, for variants that the core op lacks. Returns (y, final state...), as the core op does.
Values as_loop(Builder& b, const Direction& d) {
  const Dim steps = d.x.dim(0);
  const auto in_order = [&](Value sequence) { return d.op.reverse ? b.reverse(sequence, 0) : sequence; };
  Values fixed{in_order(b.add(MatMul{.transpose_b = true}, {d.x, d.w, d.w_bias})), d.r, d.r_bias};
  if (d.peepholes) fixed.push_back(d.peepholes);
  if (d.lengths)
    fixed.push_back(b.less(in_order(positions(b, steps, 0, 3, d.lengths.dtype())), b.along_axis(d.lengths, 1, 3)));

  Values results = b.loop(b.dim(steps), {}, d.state, fixed, [&](Builder& body, const Values& in) {
    const size_t first = 1 + d.state.size();
    Direction now = d;
    now.state.assign(in.begin() + 1, in.begin() + std::ssize(d.state) + 1);
    now.x = body.gather(in[first], in[0], 0);
    now.r = in[first + 1];
    now.r_bias = in[first + 2];
    if (d.peepholes) now.peepholes = in[first + 3];
    const Values next = step(body, now);

    const Value is_live = d.lengths ? body.gather(in.back(), in[0], 0) : Value();
    Values out{body.scalar(1, DType::boolean)};
    for (size_t i = 0; i < next.size(); ++i) {
      out.push_back(
          body.reshape(is_live ? body.select(is_live, next[i], now.state[i]) : next[i], now.state[i].shape()));
    }
    out.push_back(is_live ? body.select(is_live, next[0], 0) : next[0]);
    return out;
  });
  std::rotate(results.begin(), results.end() - 1, results.end());
  results[0] = in_order(b.reshape(results[0], {steps, d.x.dim(1), d.r.dim(1)}));
  return results;
}

// DynamicQuantizeLSTM stores its weights transposed, and their scales and zero points after its other inputs.
Value weights_of(Builder& b, const Node& n, size_t input, int64_t direction) {
  const auto own = [&](size_t index) { return b.pick(n.input(index), 0, direction); };
  if (n.domain.empty()) return own(input);
  const size_t scale = 6 + 2 * input;
  return dequantized(b, b.transpose(own(input), {1, 0}), {own(scale), own(scale + 1), 0});
}

Direction direction_of(Builder& b, const Node& n, Cell cell, int64_t index, bool reverse) {
  const bool batch_first = n.attributes.flag("layout");
  Direction d{.op = {cell, reverse, n.attributes.flag("linear_before_reset")},
              .gates = gates_of(n, cell, index),
              .clip = n.attributes.number("clip", kInfinity),
              .couples_input_and_forget = n.attributes.flag("input_forget")};
  d.x = batch_first ? b.transpose(n.input(0), {1, 0, 2}) : n.input(0);
  d.w = weights_of(b, n, 1, index);
  d.r = weights_of(b, n, 2, index);
  const Dim hidden = d.r.dim(1);
  require(!n.attributes.has("hidden_size") || may_equal(hidden, n.attributes.integer("hidden_size")),
          "hidden_size does not fit the weights, {}", d.r.type());

  const Dim rows = d.r.dim(0);
  const Value biases = given_input(n, 3) ? b.pick(n.input(3), 0, index) : b.full({rows * 2}, 0, d.x.dtype());
  d.w_bias = b.slice(biases, 0, 0, rows);
  d.r_bias = b.slice(biases, 0, rows, rows);
  for (size_t input = 5; input < (cell == Cell::lstm ? 7U : 6U); ++input) {
    const Value given = given_input(n, input);
    if (given) require_rank(given, 3);
    d.state.push_back(given ? b.pick(given, batch_first ? 1 : 0, index) : b.full({d.x.dim(1), hidden}, 0, d.x.dtype()));
  }
  if (given_input(n, 4) && !holds_only(n.input(4), d.x.dim(0))) d.lengths = n.input(4);
  if (given_input(n, 7) && known_scalar(n.input(7)) != 0.0) d.peepholes = b.pick(n.input(7), 0, index);
  return d;
}

template <Cell Which>
Outcome import_recurrent(Builder& b, const Node& n) {
  for (size_t i = 0; i < 3; ++i) require_rank(n.input(i), 3);
  const size_t way = choice(n, "direction", {"forward", "reverse", "bidirectional"});
  std::vector<Values> parts(Which == Cell::lstm ? 3 : 2);
  for (int64_t index = 0; index < (way == 2 ? 2 : 1); ++index) {
    const Direction d = direction_of(b, n, Which, index, way == 1 || index == 1);
    Values inputs{d.x, d.w, d.r, d.w_bias, d.r_bias};
    inputs.insert(inputs.end(), d.state.begin(), d.state.end());
    const Values results = is_usual(d) ? b.add_all(d.op, inputs) : as_loop(b, d);
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
  }

  const bool batch_first = n.attributes.flag("layout");
  const Value y = b.stack(parts[0], 1);
  Values outputs{batch_first ? b.transpose(y, {2, 0, 1, 3}) : y};
  for (size_t i = 1; i < parts.size(); ++i) outputs.push_back(b.stack(parts[i], batch_first ? 1 : 0));
  return outputs_of(n, outputs);
}

}  // namespace

CheckedConverters recurrent_ops() {
  return {
      {"GRU", import_recurrent<Cell::gru>,
       "activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset"},
      {"LSTM", import_recurrent<Cell::lstm>,
       "activation_alpha activation_beta activations clip direction hidden_size input_forget layout"},
      {"RNN", import_recurrent<Cell::rnn>,
       "activation_alpha activation_beta activations clip direction hidden_size layout"},
      {"com.microsoft:DynamicQuantizeLSTM", import_recurrent<Cell::lstm>,
       "activation_alpha activation_beta activations clip direction hidden_size input_forget"},
  };
}

}  // namespace opfit::onnx::importing
