#include "formats/common/control.h"

#include "formats/openvino/gaps.h"
#include "formats/openvino/lower/patterns.h"
#include "formats/openvino/lower/random.h"

namespace opfit::openvino {
namespace {

Value emit_shape(Lowering& b, Value x) {
  return emit(b, {"ShapeOf", 3}, {x}, {DType::int64, {x.rank()}}, {{"output_type", "i64"}});
}

// The CPU device lets later layers overwrite an If's result of dynamic shape, unless they read a copy.
Value copied(Lowering& b, Value x) {
  return emit(b, {"Broadcast", 3}, {x, emit_shape(b, x)}, x.type(), {{"mode", "numpy"}});
}

Outcome lower_if(Lowering& b, const If&, const Node& n) {
  Node& layer = emit_node(b, {"If", 8}, n.inputs, n.output_types());
  PortMap map;
  for (int64_t i = 1; i < std::ssize(n.inputs); ++i) map.links.push_back({Link::Role::input, i, i - 1});
  for (int64_t i = 0; i < std::ssize(n.outputs); ++i) map.links.push_back({Link::Role::output, i, i});
  for (const std::string role : {"then", "else"}) {
    layer.bodies.push_back({role + "_body", std::make_shared<Graph>(n.body(role).clone())});
    map.attach_to(layer, role + "_body");
  }
  Values results = layer.outputs;
  for (Value& result : results) {
    if (!is_known(result.shape())) result = copied(b, result);
  }
  return results;
}

// IR's Loop concatenates each scan output along an existing axis, so the body's results get a first axis of size 1.
Graph with_scan_axes(const Graph& original, int carried) {
  Graph body = original.clone();
  std::vector<Port> outputs = body.outputs();
  Builder b;
  for (size_t i = carried + 1; i < outputs.size(); ++i) outputs[i].value = b.unsqueeze(outputs[i].value, {0});
  b.append_to(body);
  body.set_outputs(std::move(outputs));
  return body;
}

// OpenVINO's CPU device counts in 32 bits, so a huge constant count becomes -1, which means no limit.
Value trip_count(Lowering& b, Value most) {
  if (known_scalar(most).value_or(0) >= static_cast<double>(highest(DType::int32))) return b.dim(-1);
  return most;
}

bool surely_runs(const Node& loop) {
  Value trips = loop.input(0);
  if (const auto* op = trips.made_by<Binary>(); op && op->fn == BinaryFn::max) trips = trips.producer()->input(1);
  const std::optional<Shape> count = known_dims(trips);
  return known_scalar(loop.input(1)) == 1.0 && count && count->at(0).low() > 0;
}

// Wraps a Loop that may run zero times in an If. Such a Loop would return stale results from its previous run, and
// OpenVINO's shape inference assumes at least one iteration.
Values guarded_loop(Builder& b, const Loop& op, const Node& n) {
  Values arguments = n.inputs;
  for (const Value stack : std::span(n.outputs).subspan(op.carried)) {
    Shape nothing{0};
    for (const Dim size : item_shape(stack)) nothing.push_back(is_known_beforehand({size}, n.inputs) ? size : 0);
    arguments.push_back(b.dims(nothing));
  }
  const auto carried = [&](const Values& in) { return Values(in.begin() + 2, in.begin() + 2 + op.carried); };
  const auto run = [&](Builder& into, const Values& in) {
    return into.loop(into.maximum(in[0], 1.0), {}, carried(in),
                     {in.begin() + 2 + op.carried, in.begin() + std::ssize(n.inputs)},
                     [&](Builder& body, const Values& given) { return body.inline_graph(n.body("body"), given); });
  };
  const auto skip = [&](Builder& into, const Values& in) {
    Values results = carried(in);
    for (const Value sizes : std::span(in).subspan(n.inputs.size())) {
      results.push_back(into.full(into.to_dims(sizes, true), 0, n.output(results.size()).dtype()));
    }
    return results;
  };
  return b.branch(b.binary(BinaryFn::logical_and, b.less(0.0, n.input(0)), n.input(1)), arguments, run, skip);
}

// OpenVINO drops a Loop's unused outputs, and then assumes that those carried values keep their initial shapes. To keep
// the outputs that change shape in use, a zero computed from their shapes is added to every result.
Values with_outputs_in_use(Lowering& b, const Values& outputs, const Ints& changing, const Types& types) {
  Values shapes;
  for (const int64_t i : changing) shapes.push_back(emit_shape(b, outputs[i]));
  const Value size = b.reduce(ReduceFn::max, b.concat(shapes, 0), {0}, false);
  const Value zero = emit_broadcasting(b, {"FloorMod"}, {size, b.dim(1)}, size.type());
  Values results;
  for (const Value x : outputs) {
    const Layer sum{x.dtype() == DType::boolean ? "LogicalOr" : "Add"};
    results.push_back(emit_broadcasting(b, sum, {x, emit_convert(b, zero, {x.dtype()})}, types[results.size()]));
  }
  return results;
}

Outcome lower_loop(Lowering& b, const Loop& op, const Node& n) {
  if (!surely_runs(n)) return guarded_loop(b, op, n);
  Values inputs = n.inputs;
  inputs[0] = trip_count(b, inputs[0]);
  inputs[1] = condition_for_noise(b, n);
  Ints changing;
  const bool may_lose_outputs = n.outputs.size() > 1 && b.options().has_gap(gap::kUnusedLoopOutputs);
  for (int i = 0; i < op.carried && may_lose_outputs; ++i) {
    if (n.output(i).shape() != n.input(i + 2).shape()) changing.push_back(i);
  }
  Types types = n.output_types();
  for (const int64_t i : changing) types[i] = with_new_symbols(types[i]);  // so that sizes are read after the addition
  Node& layer = emit_node(b, {"Loop", 5}, inputs, types);
  layer.bodies.push_back({"body", std::make_shared<Graph>(with_scan_axes(n.body("body"), op.carried))});

  PortMap map;
  map.links.push_back({.role = Link::Role::current_iteration, .inner = 0});
  for (int64_t i = 2; i < std::ssize(inputs); ++i) map.links.push_back({Link::Role::input, i, i - 1});
  map.links.push_back({.role = Link::Role::execution_condition, .inner = 0});
  for (int64_t i = 0; i < std::ssize(n.outputs); ++i) {
    map.links.push_back({.role = Link::Role::output, .outer = i, .inner = i + 1, .has_axis = i >= op.carried});
    if (i < op.carried) map.back_edges.push_back({i + 1, i + 1});
  }
  map.attach_to(layer, "body");
  return changing.empty() ? layer.outputs : with_outputs_in_use(b, layer.outputs, changing, n.output_types());
}

}  // namespace

LoweringPatterns control_patterns() { return {lowering_pattern<If, lower_if>(), lowering_pattern<Loop, lower_loop>()}; }

}  // namespace opfit::openvino
