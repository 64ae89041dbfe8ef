#include "formats/torch/import/call.h"
#include "support/lists.h"

namespace opfit::torch {
namespace {

struct Weights {
  Value input, hidden, input_bias, hidden_bias;  // the biases may be null
};

// PyTorch's gates are i, f, c, o for an LSTM, and r, z, h for a GRU.
Value in_core_order(Builder& b, Cell cell, Value gates) {
  if (cell == Cell::rnn) return gates;
  const Values parts = b.split(gates, 0, Shape(gate_count(cell), floor_div(gates.dim(0), gate_count(cell))));
  return b.concat(
      cell == Cell::lstm ? Values{parts[0], parts[3], parts[1], parts[2]} : Values{parts[1], parts[0], parts[2]}, 0);
}

// Returns the outputs for all steps, and then the last state.
Values one_direction(Builder& b, Cell cell, bool reverse, Value x, const Weights& weights, const Values& state) {
  Values inputs{x};
  for (const Value gates : {weights.input, weights.hidden, weights.input_bias, weights.hidden_bias}) {
    inputs.push_back(gates ? in_core_order(b, cell, gates) : b.full({weights.input.dim(0)}, 0, x.dtype()));
  }
  inputs.insert(inputs.end(), state.begin(), state.end());
  return b.add_all(Recurrent{cell, reverse, cell == Cell::gru}, inputs);
}

template <Cell Kind>
Outcome import_layers(Builder& b, Call& c) {
  if (c.has("batch_sizes")) return refuse("packed sequences are not supported; pad them instead");
  const bool drops = c.number("dropout") > 0;
  if (c.flag("train") && drops) return refuse("it drops values at random; call model.eval() before the export");
  const Values parameters = c.tensors("params");
  const Values initial = c.tensors("hx");
  const int64_t layers = c.integer("num_layers");
  const int directions = c.flag("bidirectional") ? 2 : 1;
  const int each = c.flag("has_biases") ? 4 : 2;
  if (layers < 1 || Dim(layers) * directions * each != std::ssize(parameters)) {
    return refuse("it has {} weights for {} layers; proj_size is not supported", parameters.size(), layers);
  }

  const Perm time_first = c.flag("batch_first") ? Perm{1, 0, 2} : Perm::identity(3);
  Value x = b.transpose(c.self(), time_first);
  std::vector<Values> last_states(initial.size());
  for (int64_t layer = 0; layer < layers; ++layer) {
    Values outputs;
    for (int direction = 0; direction < directions; ++direction) {
      const int64_t index = layer * directions + direction;
      const auto parameter = [&](int which) { return which < each ? parameters[index * each + which] : Value(); };
      Values state;
      for (const Value stacked : initial) state.push_back(b.pick(stacked, 0, index));
      const Values results =
          one_direction(b, Kind, direction == 1, x, {parameter(0), parameter(1), parameter(2), parameter(3)}, state);
      outputs.push_back(results[0]);
      for (size_t i = 0; i < initial.size(); ++i) last_states[i].push_back(checked_at(results, i + 1, "its states"));
    }
    x = b.concat(outputs, 2);
  }
  Values results{b.transpose(x, time_first)};
  for (const Values& states : last_states) results.push_back(b.stack(states, 0));
  return results;
}

template <Cell Kind>
Outcome import_cell(Builder& b, Call& c) {
  const Weights weights{c.tensor("w_ih"), c.tensor("w_hh"), c.optional_tensor("b_ih"), c.optional_tensor("b_hh")};
  const Values results = one_direction(b, Kind, false, b.unsqueeze(c.self(), {0}), weights, c.tensors("hx"));
  return Values(results.begin() + 1, results.end());
}

}  // namespace

Converters recurrent_ops() {
  return {
      {"gru", import_layers<Cell::gru>},      {"gru_cell", import_cell<Cell::gru>},
      {"lstm", import_layers<Cell::lstm>},    {"lstm_cell", import_cell<Cell::lstm>},
      {"rnn_tanh", import_layers<Cell::rnn>}, {"rnn_tanh_cell", import_cell<Cell::rnn>},
  };
}

}  // namespace opfit::torch
