#include <algorithm>

#include "formats/common/operands.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/import/operands.h"
#include "support/lists.h"

// Each op converter here returns the op's outputs, followed by the new state. Quantized layers are computed in float,
// with 8-bit weights and with the state rounded at each step.
namespace opfit::tflite::importing {
namespace {

constexpr int64_t kMostUnrolledSteps = 4;
constexpr float kLayerNormEpsilon = 1e-8F;

// Brings one of the layer's constants, dequantized, into the graph in which a step is being built.
using Fetch = std::function<Value(Value weights)>;
// One time step: takes that step's input and the state, and returns the new state, whose first entry is also the
// output.
using Step = std::function<Values(Builder& b, const Fetch& fetch, Value input, const Values& state)>;

// Dequantizes weights. Matrices stay 8-bit behind a Dequantize; vectors become float constants.
Value real(Builder& b, Value weights) {
  const Value x = b.dequantize(hybrid_weights(b, weights));
  const std::optional<Tensor> values = x.rank() == 1 ? known_values(x) : std::nullopt;
  return values ? b.constant(*values, weights.name()) : x;
}

Value times_weights(Builder& b, Value x, Value weights, Value bias = {}) {
  return b.add(MatMul{.transpose_b = true}, bias ? Values{x, weights, bias} : Values{x, weights});
}

Value rounded(Builder& b, Value x, const Encoding& encoding) { return b.dequantize(b.convert(x, encoding)); }

Value limited(Builder& b, Value x, double limit) { return limit > 0 ? b.clip(x, -limit, limit) : x; }

// Concatenates the gates' weight matrices along their rows, keeping each one's scale.
Value stacked(Builder& b, const Values& matrices) {
  Values parts;
  Floats scales;
  for (const Value given : matrices) {
    const Value matrix = hybrid_weights(b, given);
    parts.push_back(reinterpreted(b, matrix, {}));
    if (!matrix.is_quantized()) continue;
    require(matrix.quantization().zero_point() == 0, "its weights have a zero point");
    scales.insert(scales.end(), checked_at(matrix.constant().shape(), 0, "the shape of its weights"),
                  matrix.quantization().scale());
  }
  const Value all = b.concat(parts, 0);
  return scales.empty() ? all : reinterpreted(b, all, Quantization::per_axis(scales, Ints(scales.size(), 0), 0));
}

// Runs `step` over the first axis of `inputs`. Returns the stacked outputs, then the last state.
Values scan(Builder& b, Value inputs, Values state, bool reverse, const Step& step) {
  const Dim steps = inputs.dim(0);
  if (reverse) inputs = b.reverse(inputs, 0);
  Value outputs;
  if (steps.is_known() && steps.value() <= kMostUnrolledSteps) {
    Values each;
    for (int64_t t = 0; t < steps.value(); ++t) {
      state = step(b, [&](Value weights) { return real(b, weights); }, b.pick(inputs, 0, t), state);
      each.push_back(state[0]);
    }
    outputs = b.stack(each, 0);
  } else {
    state = b.loop(b.dim(steps), {}, state, {inputs}, [&](Builder& body, const Values& in) {
      const Fetch fetch = [&](Value weights) {
        const Value stored = weights.made_by<Dequantize>() ? weights.producer()->input(0) : weights;
        return real(body, body.constant(stored.constant(), stored.name()));
      };
      Values results = step(body, fetch, body.gather(in.back(), in.front(), 0), {in.begin() + 1, in.end() - 1});
      results.push_back(results[0]);
      results.insert(results.begin(), body.scalar(1, DType::boolean));
      return results;
    });
    outputs = b.reshape(state.back(), {steps, state.back().dim(1), state.back().dim(2)});
    state.pop_back();
  }
  state.insert(state.begin(), reverse ? b.reverse(outputs, 0) : outputs);
  return state;
}

// One direction of a layer: where its operands begin among the node's inputs.
struct Direction {
  size_t weights = 1;
  size_t state = 0;
  bool reverse = false;
};

class Lstm {
 public:
  Lstm(const Node& n, Direction direction) : n_(n), direction_(direction) {
    for (size_t gate = at(0) ? 0 : 1; gate < kGates; ++gate) gates_.push_back(gate);
  }

  // `x` is [time, batch, inputs]. Returns the outputs and the two states.
  Values run(Builder& b, Value x) const {
    const Value h = n_.input(direction_.state);
    const Value c = n_.input(direction_.state + 1);
    const Values state{b.reshape(b.dequantize(h), {x.dim(1), -1}), b.reshape(b.dequantize(c), {x.dim(1), -1})};
    if (is_plain() && !h.is_quantized()) {
      const std::vector<size_t> order{0, 3, 1, 2};
      const Value bias = biases(b, order);
      return b.add_all(Recurrent{.reverse = direction_.reverse}, {x, b.dequantize(matrices(b, kInputWeights, order)),
                                                                  b.dequantize(matrices(b, kRecurrentWeights, order)),
                                                                  bias, b.full(bias.shape(), 0), state[0], state[1]});
    }
    const Value bias = biases(b, gates_);
    const Value recurrent = matrices(b, kRecurrentWeights, gates_);
    const Value weights = b.dequantize(matrices(b, kInputWeights, gates_));
    const Value inputs = saturated(b, times_weights(b, x, weights, norm(kForget) ? Value() : bias));
    return scan(
        b, inputs, state, direction_.reverse, [&](Builder& into, const Fetch& fetch, Value input, const Values& last) {
          const Values next = step(into, fetch, into.plus(input, times_weights(into, last[0], fetch(recurrent))),
                                   last[1], c.encoding());
          return Values{rounded(into, next[0], h.encoding()), next[1]};
        });
  }

 private:
  enum Gate : uint8_t { kInput, kForget, kCell, kOutput, kGates };
  enum Offset : uint8_t {
    kInputWeights = 0,
    kRecurrentWeights = 4,
    kPeepholes = 8,
    kBiases = 11,
    kProjection = 15,
    kProjectionBias
  };
  static constexpr size_t kNorms = 20;

  Value at(size_t offset) const { return given_input(n_, direction_.weights + offset); }
  Value norm(size_t gate) const {
    return n_.type == "BIDIRECTIONAL_SEQUENCE_LSTM" ? Value() : given_input(n_, kNorms + gate);
  }
  Value peephole(size_t gate) const { return gate == kCell ? Value() : at(kPeepholes + std::min<size_t>(gate, 2)); }

  bool is_plain() const {
    return gates_.size() == kGates && !peephole(kForget) && !norm(kForget) && !at(kProjection) &&
           n_.attributes.text(kActivation) == "TANH" && n_.attributes.number("cell_clip") <= 0;
  }

  Value matrices(Builder& b, size_t offset, const std::vector<size_t>& gates) const {
    Values parts;
    for (const size_t gate : gates) parts.push_back(at(offset + gate));
    return stacked(b, parts);
  }

  Value biases(Builder& b, const std::vector<size_t>& gates) const {
    Values parts;
    for (const size_t gate : gates) parts.push_back(real(b, at(kBiases + gate)));
    return b.concat(parts, 0);
  }

  // The integer kernel holds each gate's sum in 16 bits, and saturates the input's contribution before it adds the
  // state's.
  Value saturated(Builder& b, Value sums) const {
    constexpr double kSteps = 32768;
    constexpr double kGateScale = 1.0 / 4096;
    if (!n_.input(0).is_quantized()) return sums;
    if (!norm(kForget)) return limited(b, sums, kSteps * kGateScale);
    const Floats scales = n_.attributes.numbers(extra::kIntermediateScales);
    Values parts = b.split(sums, -1, Shape(gates_.size(), floor_div(sums.dim(-1), std::ssize(gates_))));
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i] = limited(b, parts[i], kSteps * checked_at(scales, gates_[i], "the scales of its intermediates"));
    return b.concat(parts, -1);
  }

  Values step(Builder& b, const Fetch& fetch, Value sums, Value c, const Encoding& cell_encoding) const {
    const Values parts = b.split(norm(kForget) ? saturated(b, sums) : sums, 1, Shape(gates_.size(), c.dim(1)));
    const auto gate = [&](size_t which, Value cell) {
      Value x = parts[which - gates_[0]];
      if (peephole(which)) x = b.plus(x, b.times(cell, fetch(peephole(which))));
      if (!norm(kForget)) return x;
      return b.plus(b.times(b.add(Normalize{{1}, kLayerNormEpsilon}, x), fetch(norm(which))),
                    fetch(at(kBiases + which)));
    };
    const std::string activation = n_.attributes.text(kActivation);
    const Value forget = b.unary(UnaryFn::sigmoid, gate(kForget, c));
    const Value input = gates_[0] == kInput ? b.unary(UnaryFn::sigmoid, gate(kInput, c)) : b.minus(1.0, forget);
    Value cell = b.plus(b.times(forget, c), b.times(input, activated(b, gate(kCell, c), activation)));
    cell = rounded(b, limited(b, cell, n_.attributes.number("cell_clip")), cell_encoding);
    const Value h = b.times(b.unary(UnaryFn::sigmoid, gate(kOutput, cell)), activated(b, cell, activation));
    if (!at(kProjection)) return {h, cell};
    const Value projected =
        times_weights(b, h, fetch(at(kProjection)), at(kProjectionBias) ? fetch(at(kProjectionBias)) : Value());
    return {limited(b, projected, n_.attributes.number("proj_clip")), cell};
  }

  const Node& n_;
  Direction direction_;
  std::vector<size_t> gates_;  // lacks the input gate if that is coupled to the forget gate (CIFG)
};

Values run_lstm(Builder& b, const Node& n, Value x, Direction direction) {
  require(n.attributes.text("kernel_type", "FULL") == "FULL", "its kernel_type is BASIC; only FULL is supported");
  require(!n.attributes.flag("diagonal_recurrent_tensors"), "diagonal_recurrent_tensors is not supported");
  return Lstm(n, direction).run(b, x);
}

Values run_rnn(Builder& b, const Node& n, Value x, Direction direction) {
  const size_t first = direction.weights;
  const Value inputs = times_weights(b, x, real(b, n.input(first)), real(b, n.input(first + 2)));
  return scan(b, inputs, {n.input(direction.state)}, direction.reverse,
              [&](Builder& into, const Fetch& fetch, Value input, const Values& last) {
                const Value sum = into.plus(input, times_weights(into, last[0], fetch(n.input(first + 1))));
                return Values{activated(into, sum, n.attributes.text(kActivation))};
              });
}

Values run_layer(Builder& b, const Node& n, const std::vector<Direction>& directions,
                 Values (*run)(Builder&, const Node&, Value, Direction)) {
  const Value given = b.dequantize(n.input(0));
  const bool is_one_step = given.rank() == 2;
  const Perm to_time_major = is_one_step || n.attributes.flag("time_major") ? Perm::identity(3) : Perm{1, 0, 2};
  const Value x = b.transpose(b.with_rank(given, 3), to_time_major);
  Values results;
  Values states;
  for (const Direction direction : directions) {
    const Values found = run(b, n, x, direction);
    results.push_back(is_one_step ? b.squeeze(found[0], {0}) : b.transpose(found[0], to_time_major));
    for (size_t i = 1; i < found.size(); ++i)
      states.push_back(b.reshape(found[i], n.input(direction.state + i - 1).shape()));
  }
  if (n.attributes.flag("merge_outputs")) results = {b.concat(results, -1)};
  results.insert(results.end(), states.begin(), states.end());
  require(results.size() == n.outputs.size(), "it has {} outputs", n.outputs.size() - states.size());
  for (size_t i = 0; i < results.size(); ++i) results[i] = b.convert(results[i], n.output(i).encoding());
  return results;
}

Outcome import_lstm(Builder& b, const Node& n) { return run_layer(b, n, {{1, 18}}, run_lstm); }

Outcome import_rnn(Builder& b, const Node& n) { return run_layer(b, n, {{1, 4}}, run_rnn); }

Outcome import_bidirectional_lstm(Builder& b, const Node& n) {
  if (given_input(n, 39)) return refuse("an auxiliary input is not supported");
  return run_layer(b, n, {{1, 35}, {18, 37, true}}, run_lstm);
}

Outcome import_bidirectional_rnn(Builder& b, const Node& n) {
  if (given_input(n, 9)) return refuse("an auxiliary input is not supported");
  return run_layer(b, n, {{1, 4}, {5, 8, true}}, run_rnn);
}

// SVDF: each filter keeps a history of its activations, the newest last, and takes a weighted sum of it. Each output
// unit is the sum of `rank` filters.
Outcome import_svdf(Builder& b, const Node& n) {
  const Value x = b.dequantize(n.input(0));
  const Value state = n.input(4);
  const Value over_time = real(b, n.input(2));
  const Dim memory = over_time.dim(1);
  const Value older = b.slice(b.reshape(b.dequantize(state), {x.dim(0), over_time.dim(0), memory}), 2, 1, memory - 1);
  const Value newest = rounded(b, times_weights(b, x, real(b, n.input(1))), state.encoding());
  const Value history = b.concat({older, b.unsqueeze(newest, {2})}, 2);
  const Value weighted = b.reshape(b.times(history, over_time), {x.dim(0), -1, memory * n.attributes.integer("rank")});
  Value y = b.reduce(ReduceFn::sum, weighted, {2}, false);
  if (given_input(n, 3)) y = b.plus(y, real(b, n.input(3)));
  if (!n.output().is_quantized()) y = activated(b, y, n.attributes.text(kActivation));  // the int8 kernel applies none
  return Values{b.convert(y, n.output().encoding()), b.convert(b.reshape(history, state.shape()), state.encoding())};
}

}  // namespace

OpConverters recurrent_converters() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", import_bidirectional_lstm},
      {"BIDIRECTIONAL_SEQUENCE_RNN", import_bidirectional_rnn},
      {"LSTM", import_lstm},
      {"RNN", import_rnn},
      {"SVDF", import_svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", import_lstm},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", import_rnn},
  };
}

}  // namespace opfit::tflite::importing
