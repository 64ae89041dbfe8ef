#include <algorithm>

#include "legalize/rewrites/parts.h"
#include "support/limits.h"

namespace opfit {
namespace {

Value dense(Builder& b, Value x, Value weights, Value bias) {
  return b.add(MatMul{.transpose_b = true}, bias ? Values{x, weights, bias} : Values{x, weights});
}

// One step. `driven` is the input's contribution to the gates; `state` is h, and c for an LSTM.
Values next_state(Builder& b, const Recurrent& op, Value driven, Value r, Value r_bias, const Values& state) {
  const Value h = state[0];
  const Dim size = r.dim(1);
  const auto gates = [&](Value all, int axis, int64_t first, int64_t count) {
    return b.slice(all, axis, size * first, size * count);
  };
  const auto sigmoid = [&](Value x) { return b.unary(UnaryFn::sigmoid, x); };
  const auto tanh = [&](Value x) { return b.unary(UnaryFn::tanh, x); };

  if (op.cell == Cell::rnn) return {tanh(b.plus(driven, dense(b, h, r, r_bias)))};
  if (op.cell == Cell::lstm) {
    const Value sums = b.plus(driven, dense(b, h, r, r_bias));
    const Value open = sigmoid(gates(sums, 1, 0, 3));
    const Value c =
        b.plus(b.times(gates(open, 1, 2, 1), state[1]), b.times(gates(open, 1, 0, 1), tanh(gates(sums, 1, 3, 1))));
    return {b.times(gates(open, 1, 1, 1), tanh(c)), c};
  }
  const auto recalled = [&](Value from, int64_t first, int64_t count) {
    return dense(b, from, gates(r, 0, first, count), gates(r_bias, 0, first, count));
  };
  const Value open = sigmoid(b.plus(gates(driven, 1, 0, 2), recalled(h, 0, 2)));
  const Value reset = gates(open, 1, 1, 1);
  const Value memory = op.linear_before_reset ? b.times(reset, recalled(h, 2, 1)) : recalled(b.times(reset, h), 2, 1);
  const Value candidate = tanh(b.plus(gates(driven, 1, 2, 1), memory));
  return {b.plus(candidate, b.times(gates(open, 1, 0, 1), b.minus(h, candidate)))};
}

Values with_sequence(Value sequence, Values state) {
  state.insert(state.begin(), sequence);
  return state;
}

Outcome unrolled(Builder& b, const Recurrent& op, const Node& n, int64_t most_steps) {
  const Dim steps = n.input(0).dim(0);
  if (is_quantized(n) || steps == 0) return Outcome::no_match();
  if (steps.high() > most_steps) return refuse("there are {} steps, and at most {} are unrolled", steps, most_steps);
  const Value driven = dense(b, n.input(0), n.input(1), n.input(3));
  Values state(n.inputs.begin() + 5, n.inputs.end());
  Values outputs(steps.value());
  for (int64_t i = 0; i < steps.value(); ++i) {
    const int64_t step = op.reverse ? steps.value() - 1 - i : i;
    state = next_state(b, op, b.pick(driven, 0, step), n.input(2), n.input(4), state);
    outputs[step] = state[0];
  }
  return with_sequence(b.stack(outputs, 0), state);
}

Outcome unroll_short_recurrence(Builder& b, const Recurrent& op, const Node& n) {
  constexpr int64_t kShort = 8;
  return n.input(0).dim(0).high() > kShort ? Outcome::no_match() : unrolled(b, op, n, kShort);
}

Outcome unroll_recurrence(Builder& b, const Recurrent& op, const Node& n) {
  return unrolled(b, op, n, limits::kUnrolledSteps);
}

Outcome recurrence_as_loop(Builder& b, const Recurrent& op, const Node& n) {
  if (is_quantized(n)) return Outcome::no_match();
  const auto in_order = [&](Value x) { return op.reverse ? b.reverse(x, 0) : x; };
  const Value driven = in_order(dense(b, n.input(0), n.input(1), n.input(3)));
  const size_t states = n.inputs.size() - 5;
  // Uses one expression for the batch size throughout, so that the state's shape is the same in every iteration.
  Values initial;
  for (const Value state : std::span(n.inputs).subspan(5)) {
    initial.push_back(b.reshape(state, {driven.dim(1), n.input(2).dim(1)}));
  }
  Values results =
      b.loop(b.dim(driven.dim(0)), {}, initial, {driven, n.input(2), n.input(4)}, [&](Builder& body, const Values& in) {
        const Value step = body.gather(in[states + 1], body.cast(in[0], DType::int32), 0);
        Values state = next_state(body, op, step, in[states + 2], in[states + 3],
                                  {in.begin() + 1, in.begin() + 1 + std::ssize(initial)});
        state.push_back(state[0]);
        return with_sequence(body.scalar(1, DType::boolean), state);
      });
  const Value sequence = in_order(results.back());
  results.pop_back();
  return with_sequence(sequence, results);
}

Outcome unroll_loop(Builder& b, const Loop& op, const Node& n) {
  const Graph& body = n.body("body");
  const auto trips = static_cast<int64_t>(std::min(known_scalar(n.input(0)).value_or(kInfinity), 1e18));
  Value go_on = n.input(1);
  Values inputs(n.inputs.begin() + 1, n.inputs.end());
  std::vector<Values> scanned(op.results.size() - op.carried);
  int64_t trip = 0;
  for (; trip < trips; ++trip) {
    if (!go_on.is_constant() || !n.input(0).is_constant()) return refuse("the number of trips is not fixed");
    if (go_on.constant().item() == 0) break;
    if (trip == limits::kUnrolledSteps || trip * std::ssize(body) > limits::kNodes / 16) {
      return refuse("it would take more than {} trips", trip);
    }
    inputs[0] = b.dim(trip);
    const Values outputs = b.inline_graph(body, inputs);
    go_on = outputs[0];
    std::copy_n(outputs.begin() + 1, op.carried, inputs.begin() + 1);
    for (size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(outputs[1 + op.carried + i]);
  }
  Values results(inputs.begin() + 1, inputs.begin() + 1 + op.carried);
  for (const Values& steps : scanned) results.push_back(b.stack(steps, 0));
  return results;
}

}  // namespace

Rewrites loop_rewrites() {
  return {
      rewrite<Recurrent, unroll_short_recurrence>("unroll-short-recurrence", Fidelity::up_to_rounding),
      rewrite<Recurrent, recurrence_as_loop>("recurrence-as-loop", Fidelity::up_to_rounding),
      rewrite<Recurrent, unroll_recurrence>("unroll-recurrence", Fidelity::up_to_rounding),
      rewrite<Loop, unroll_loop>("unroll-loop", Fidelity::bit_exact),
  };
}

}  // namespace opfit
