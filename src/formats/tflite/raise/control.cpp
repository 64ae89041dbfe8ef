#include <algorithm>

#include "formats/tflite/raise/operands.h"

namespace opfit::tflite::raising {
namespace {

// Values cross into a subgraph as stored, and it may declare other scales for them.
Values call(Builder& b, const Graph& body, Values arguments) {
  for (size_t i = 0; i < std::min(arguments.size(), body.inputs().size()); ++i) {
    arguments[i] = reinterpreted(b, arguments[i], body.inputs()[i].value.quantization());
  }
  return raise_body(b, body, arguments, find_mapping);
}

Outcome raise_if(Builder& b, const Node& n) {
  const Value condition = n.input(0);
  const auto branch = [&](const char* role) {
    return [&n, role](Builder& body, const Values& inputs) { return call(body, n.body(role), inputs); };
  };
  return b.branch(condition, {n.inputs.begin() + 1, n.inputs.end()}, branch("then_subgraph_index"),
                  branch("else_subgraph_index"));
}

std::optional<size_t> input_index(const Graph& graph, Value x) {
  const Values inputs = graph.input_values();
  const auto found = std::find(inputs.begin(), inputs.end(), x);
  return found == inputs.end() ? std::nullopt : std::optional<size_t>(found - inputs.begin());
}

bool is_unchanging(const Graph& body, size_t index) {
  return body.outputs().at(index).value == body.inputs().at(index).value;
}

bool counts_up(const Graph& body, size_t index) {
  const Node* add = body.outputs().at(index).value.producer();
  if (add == nullptr || add->type != "ADD" || add->attributes.text(kActivation, "NONE") != "NONE") return false;
  const Value counter = body.inputs().at(index).value;
  const Value step = add->input(add->input(0) == counter ? 1 : 0);
  return (add->input(0) == counter || add->input(1) == counter) && known_scalar(step) == 1.0;
}

// How many trips `counter < limit` allows, where the body adds 1 to the counter; otherwise null.
Value counted_trips(Builder& b, const Node& n, const Graph& condition, const Graph& body) {
  const Node* less = condition.outputs().at(0).value.producer();
  if (less == nullptr || less->type != "LESS" || !is_integer(less->input(0).kind()) || less->input(0).is_quantized())
    return {};
  const std::optional<size_t> counter = input_index(condition, less->input(0));
  const std::optional<size_t> limit = input_index(condition, less->input(1));
  if (!counter || !counts_up(body, *counter)) return {};
  if (limit ? !is_unchanging(body, *limit) : !less->input(1).is_constant()) return {};
  const Value end = limit ? n.input(*limit) : b.constant(less->input(1).constant());
  return b.maximum(b.minus(end, n.input(*counter)), 0.0);
}

Outcome raise_while(Builder& b, const Node& n) {
  const Graph& condition = n.body("cond_subgraph_index");
  const Graph& body = n.body("body_subgraph_index");
  std::vector<size_t> order;  // the carried values, then the unchanging ones
  for (size_t i = 0; i < n.inputs.size(); ++i) order.push_back(i);
  const auto changing =
      std::stable_partition(order.begin(), order.end(), [&](size_t i) { return !is_unchanging(body, i); });
  const auto carried = changing - order.begin();
  Values sorted;
  for (const size_t i : order) sorted.push_back(n.input(i));

  const Value trips = counted_trips(b, n, condition, body);
  const Value go_on = trips ? Value() : call(b, condition, n.inputs).at(0);
  const Values last =
      b.loop(trips, go_on, {sorted.begin(), sorted.begin() + carried}, {sorted.begin() + carried, sorted.end()},
             [&](Builder& into, const Values& inputs) {
               Values state(order.size());
               for (size_t i = 0; i < order.size(); ++i) state[order[i]] = inputs[i + 1];
               state = call(into, body, state);
               Values results{trips ? into.scalar(1, Kind::boolean) : call(into, condition, state).at(0)};
               for (int64_t i = 0; i < carried; ++i)
                 results.push_back(reinterpreted(into, state.at(order[i]), inputs[i + 1].quantization()));
               return results;
             });
  Values results = n.inputs;
  for (int64_t i = 0; i < carried; ++i) results[order[i]] = last[i];
  return results;
}

Outcome raise_composite(Builder& b, const Node& n) { return call(b, n.body("decomposition_subgraph_index"), n.inputs); }

}  // namespace

Mappings control_mappings() {
  return {{"IF", raise_if}, {"STABLEHLO_COMPOSITE", raise_composite, kStays}, {"WHILE", raise_while}};
}

}  // namespace opfit::tflite::raising
