#include "formats/onnx/fields.h"
#include "formats/onnx/lower/emit.h"

// The trailing inputs of these nodes are captures (kCaptures): ONNX subgraphs read those from the outer scope by name.
namespace opfit::onnx {
namespace {

Outcome lower_if(Lowering& b, const If& /*op*/, const Node& n) {
  Node& node = emit_node(b, "If", n.inputs, n.output_types(), {{kCaptures, n.inputs.size() - 1}});
  for (const Body& body : n.bodies) node.bodies.push_back({body.name + "_branch", body.graph});
  return node.outputs;
}

Outcome lower_loop(Lowering& b, const Loop& op, const Node& n) {
  auto body = std::make_shared<Graph>(n.body("body").clone());
  std::vector<Port> ports = body->inputs();
  ports.insert(ports.begin() + 1, {"go_on", body->add_value({DType::boolean})});
  body->set_inputs(std::move(ports));

  Node& node = emit_node(b, "Loop", n.inputs, n.output_types(), {{kCaptures, n.inputs.size() - 2 - op.carried}});
  node.bodies.push_back({"body", std::move(body)});
  return node.outputs;
}

}  // namespace

LoweringPatterns control_patterns() { return {lowering_pattern<If, lower_if>(), lowering_pattern<Loop, lower_loop>()}; }

}  // namespace opfit::onnx
