#include <algorithm>

#include "passes/boundary.h"
#include "passes/match.h"
#include "passes/passes.h"
#include "passes/rules.h"

namespace opfit {
namespace {

Type wide_type(Value x) { return x.is_half() ? x.type().with_dtype(DType::float32) : x.type(); }

bool is_narrowed_float32(Value x) { return x.is_half() && x.made_by<Cast>() && is_float32(source_of(x)); }

Value widened(Builder& b, Value x) {
  if (is_narrowed_float32(x)) return source_of(x);
  return x.is_half() ? b.cast(x, DType::float32) : x;
}

void widen_boundary(Graph& body) {
  for (size_t i = 0; i < body.inputs().size(); ++i) {
    const Value old = body.inputs()[i].value;
    if (old.is_half())
      adapt_input(body, i, wide_type(old), [&](Builder& b, Value x) { return b.cast(x, old.dtype()); });
  }
  for (size_t i = 0; i < body.outputs().size(); ++i) {
    if (body.outputs()[i].value.is_half())
      adapt_output(body, i, [](Builder& b, Value x) { return b.cast(x, DType::float32); });
  }
}

Values add_wide_control_flow(Builder& b, const Node& n, const Values& inputs) {
  Types results;
  for (const Value output : n.outputs) results.push_back(wide_type(output));
  Node wide;
  wide.op = n.as<Loop>() ? Op(Loop{n.as<Loop>()->carried, results}) : Op(If{results});
  wide.inputs = inputs;
  for (const Body& body : n.bodies) {
    wide.bodies.push_back({body.name, std::make_shared<Graph>(body.graph->clone())});
    widen_boundary(*wide.bodies.back().graph);
  }
  return b.append(std::move(wide), results).outputs;
}

Values add_wide(Builder& b, const Node& n, const Values& inputs) {
  if (!n.bodies.empty()) return add_wide_control_flow(b, n, inputs);
  if (n.as<Cast>()) return {b.cast(inputs[0], wide_type(n.output()).dtype)};
  if (const auto* iota = n.as<Iota>()) return {b.iota(iota->count, DType::float32)};
  return b.add_all(n.op, inputs, n.result_encoding());
}

// Wraps the node in Casts to float32 and back. The Casts between neighbouring nodes cancel.
Outcome compute_in_float32(Builder& b, const Node& n) {
  if (std::ranges::none_of(n.inputs, &Value::is_half) && std::ranges::none_of(n.outputs, &Value::is_half))
    return Outcome::no_match();
  if (n.as<Cast>()) {
    const bool widens = is_float32(n.output()) && !is_narrowed_float32(n.input(0));
    if (widens || is_float32(n.input(0))) return Outcome::no_match();
  }
  if (n.inputs.empty() && !n.as<Iota>()) return Outcome::no_match();
  Values inputs;
  for (const Value input : n.inputs) inputs.push_back(widened(b, input));
  Values results = add_wide(b, n, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (n.output(i).is_half()) results[i] = b.cast(results[i], n.output(i).dtype());
  }
  return results;
}

}  // namespace

void widen_half_precision(Graph& graph) {
  for_each_graph(graph, [](Graph& each) { sweep(each, {{nullptr, compute_in_float32}}); });
  graph.prune();
}

}  // namespace opfit
