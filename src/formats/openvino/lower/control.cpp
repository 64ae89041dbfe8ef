#include "formats/openvino/lower/spellings.h"

namespace opfit::openvino {
namespace {

// The CPU device lets later layers overwrite an If's result of dynamic shape, unless they read a copy.
Value copied(Lowering& b, Value x) {
  const Value shape = emit(b, {"ShapeOf", 3}, {x}, {Kind::int64, {x.rank()}}, {{"output_type", "i64"}});
  return emit(b, {"Broadcast", 3}, {x, shape}, x.type(), {{"mode", "numpy"}});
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

// A Loop joins what it scans along an axis that the body's results must already have.
Graph with_scan_axes(const Graph& original, int carried) {
  Graph body = original.clone();
  std::vector<Port> outputs = body.outputs();
  Builder b;
  for (size_t i = carried + 1; i < outputs.size(); ++i) outputs[i].value = b.unsqueeze(outputs[i].value, {0});
  b.append_to(body);
  body.set_outputs(std::move(outputs));
  return body;
}

// A negative count means no limit to OpenVINO, whose CPU device counts in 32 bits.
Value trip_count(Lowering& b, Value most) {
  if (known_scalar(most).value_or(0) >= static_cast<double>(highest(Kind::int32))) return b.dim(-1);
  return b.maximum(most, 0);
}

Outcome lower_loop(Lowering& b, const Loop& op, const Node& n) {
  Values inputs = n.inputs;
  inputs[0] = trip_count(b, inputs[0]);
  Node& layer = emit_node(b, {"Loop", 5}, inputs, n.output_types());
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
  return layer.outputs;
}

}  // namespace

Spellings control_spellings() { return {spelling<If, lower_if>(), spelling<Loop, lower_loop>()}; }

}  // namespace opfit::openvino
