#include "formats/onnx/lower/int8_movement.h"

#include "formats/onnx/integer_layers.h"
#include "graph/patch.h"
#include "ops/all.h"

namespace opfit::onnx {
namespace {

bool is_mover(const Node* node) {
  return node && node->domain.empty() && node->outputs.size() == 1 && node->output().dtype() == DType::float32 &&
         passes_quantizers(*node) && node->output().type().ranked && node->input(0).type().ranked;
}

bool is_int8(const Node* node, std::string_view type) {
  const Value zero_point = node && node->domain.empty() && node->type == type ? node->optional_input(2) : Value();
  return zero_point && (zero_point.dtype() == DType::int8 || zero_point.dtype() == DType::uint8) &&
         zero_point.type().ranked && zero_point.rank() == 0;
}

// Swaps `second` with the node that produces its input. Returns both, in their new order.
std::vector<Node*> swap_with_producer(Graph& graph, Node& second, const Shape& shape_between) {
  Node earlier = second;
  Node later = *second.input(0).producer();
  earlier.inputs[0] = later.input(0);
  const DType dtype = (is_mover(&second) ? later : earlier).input(2).dtype();
  Patch patch;
  later.inputs[0] = patch.append(std::move(earlier), {{dtype, shape_between}}).output();
  return patch.replace(graph, second, patch.append(std::move(later), second.output_types()).outputs);
}

}  // namespace

bool is_dequantized(Value x) {
  while (x.made_by<Transpose>() || x.made_by<Reshape>()) x = x.producer()->input(0);
  return x.made_by<Dequantize>() != nullptr;
}

void move_in_int8(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (is_mover(node) && is_int8(node->input(0).producer(), "DequantizeLinear")) {
      swap_with_producer(graph, *node, node->output().shape());
    }
  }
  for (Node* node : graph.nodes()) {
    while (is_int8(node, "QuantizeLinear") && is_mover(node->input(0).producer())) {
      node = swap_with_producer(graph, *node, node->input(0).producer()->input(0).shape())[0];
    }
  }
}

}  // namespace opfit::onnx
