#include "formats/common/control.h"

#include <algorithm>

#include "formats/tflite/import/lists.h"
#include "formats/tflite/import/operands.h"

namespace opfit::tflite::importing {
namespace {

constexpr const char* kUnknownElements = "the shape of the elements of a list that it takes is not known";

// Imports a call of a subgraph. Arguments are passed as raw integers, and the subgraph may declare other scales for
// them.
Values call(Builder& b, const Graph& body, Values arguments) {
  for (size_t i = 0; i < std::min(arguments.size(), body.inputs().size()); ++i) {
    arguments[i] = reinterpreted(b, arguments[i], body.inputs()[i].value.quantization());
  }
  return import_body(b, body, arguments, find_converter);
}

Outcome import_if(Builder& b, const Node& n) {
  const Value condition = n.input(0);
  require(condition.is_constant() || std::ranges::none_of(n.inputs, is_blank_list), kUnknownElements);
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

// The trip count, if the condition is `counter < limit` and the body adds 1 to the counter; otherwise null.
Value trips_allowed(Builder& b, const Node& n, const Node* less) {
  const Graph& condition = n.body("cond_subgraph_index");
  const Graph& body = n.body("body_subgraph_index");
  if (less == nullptr || less->type != "LESS" || !is_integer(less->input(0).dtype()) || less->input(0).is_quantized())
    return {};
  const std::optional<size_t> counter = input_index(condition, less->input(0));
  const std::optional<size_t> limit = input_index(condition, less->input(1));
  if (!counter || !counts_up(body, *counter)) return {};
  if (limit ? !is_unchanging(body, *limit) : !less->input(1).is_constant()) return {};
  const Value end = limit ? n.input(*limit) : b.constant(less->input(1).constant());
  return b.maximum(b.minus(end, n.input(*counter)), 0.0);
}

// The trip count of a WHILE that only counts; otherwise null. Keras writes the condition as the AND of two counter
// tests.
Value counted_trips(Builder& b, const Node& n) {
  const Node* test = n.body("cond_subgraph_index").outputs().at(0).value.producer();
  if (test == nullptr || test->type != "LOGICAL_AND") return trips_allowed(b, n, test);
  const Value first = trips_allowed(b, n, test->input(0).producer());
  const Value second = trips_allowed(b, n, test->input(1).producer());
  return first && second ? b.minimum(first, b.cast(second, first.dtype())) : Value();
}

// The loop's inputs, with each blank list replaced by zeros of the shape that the first iteration gives it.
Values with_shaped_lists(Builder& b, const Node& n) {
  Values inputs = n.inputs;
  if (std::ranges::none_of(inputs, is_blank_list)) return inputs;
  Builder scratch;
  const Values after = call(scratch, n.body("body_subgraph_index"), inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!is_blank_list(inputs[i])) continue;
    require(!is_blank_list(after.at(i)), kUnknownElements);
    require(is_known_beforehand(item_shape(after[i]), n.inputs),
            "the elements of a list that it writes may differ in shape");
    inputs[i] = writable_list(b, inputs[i], item_shape(after[i]));
  }
  return inputs;
}

Outcome import_while(Builder& b, const Node& n) {
  const Graph& condition = n.body("cond_subgraph_index");
  const Graph& body = n.body("body_subgraph_index");
  const size_t count = n.inputs.size();
  require(body.inputs().size() == count && body.outputs().size() >= count,
          "it has {} inputs, but its body takes {} and gives {}", count, body.inputs().size(), body.outputs().size());
  require(condition.inputs().size() <= count && !condition.outputs().empty(),
          "it has {} inputs, but its condition takes {} and gives {}", count, condition.inputs().size(),
          condition.outputs().size());
  const Values initial = with_shaped_lists(b, n);
  std::vector<size_t> order;  // the loop-carried values, then the invariant ones
  for (size_t i = 0; i < n.inputs.size(); ++i) order.push_back(i);
  const auto changing =
      std::stable_partition(order.begin(), order.end(), [&](size_t i) { return !is_unchanging(body, i); });
  const auto carried = changing - order.begin();
  Values sorted;
  for (const size_t i : order) sorted.push_back(initial[i]);

  const Value trips = counted_trips(b, n);
  const Value go_on = trips ? Value() : call(b, condition, initial).at(0);
  const Values last =
      b.loop(trips, go_on, {sorted.begin(), sorted.begin() + carried}, {sorted.begin() + carried, sorted.end()},
             [&](Builder& into, const Values& inputs) {
               Values state(order.size());
               for (size_t i = 0; i < order.size(); ++i) state[order[i]] = inputs[i + 1];
               state = call(into, body, state);
               Values results{trips ? into.scalar(1, DType::boolean) : call(into, condition, state).at(0)};
               for (int64_t i = 0; i < carried; ++i)
                 results.push_back(reinterpreted(into, state.at(order[i]), inputs[i + 1].quantization()));
               return results;
             });
  Values results = initial;
  for (int64_t i = 0; i < carried; ++i) results[order[i]] = last[i];
  return results;
}

Outcome import_composite(Builder& b, const Node& n) {
  return call(b, n.body("decomposition_subgraph_index"), n.inputs);
}

}  // namespace

OpConverters control_converters() {
  return {{"IF", import_if}, {"STABLEHLO_COMPOSITE", import_composite, kStays}, {"WHILE", import_while}};
}

}  // namespace opfit::tflite::importing
