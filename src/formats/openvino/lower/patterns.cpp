#include "formats/openvino/lower/patterns.h"

#include "formats/openvino/compressed_weights.h"
#include "formats/openvino/openvino.h"

namespace opfit::openvino {

Node& emit_node(Lowering& b, Layer layer, const Values& inputs, const Types& outputs, Attributes attributes) {
  Node& node = b.emit_node(layer.type, inputs, outputs, std::move(attributes));
  node.version = layer.opset;
  return node;
}

Value emit(Lowering& b, Layer layer, const Values& inputs, const Type& output, Attributes attributes) {
  return emit_node(b, layer, inputs, {output}, std::move(attributes)).output();
}

Value emit_broadcasting(Lowering& b, Layer layer, const Values& inputs, const Type& output, Attributes attributes) {
  attributes.set({"auto_broadcast", "numpy"});
  return emit(b, layer, inputs, output, std::move(attributes));
}

Value emit_convert(Lowering& b, Value x, const Type& to) {
  return emit(b, {"Convert"}, {x}, to, {{"destination_type", element_type_of(to.dtype)}});
}

const Type& real_result(const Node& n) {
  bool is_quantized = n.output().is_quantized();
  for (const Value input : n.inputs) is_quantized |= input.is_quantized();
  require(!is_quantized, "OpenVINO IR computes on real values only, between FakeQuantize layers");
  return n.output().type();
}

const std::vector<LoweringPattern>& lowering_patterns() {
  static const LoweringPatterns all = [] {
    LoweringPatterns joined;
    for (const LoweringPatterns& family :
         {elementwise_patterns(), movement_patterns(), spatial_patterns(), linear_patterns(),
          compressed_weight_patterns(), reduction_patterns(), indexing_patterns(), quantization_patterns(),
          control_patterns(), random_patterns(), attention_patterns()}) {
      joined.insert(joined.end(), family.begin(), family.end());
    }
    return joined;
  }();
  return all;
}

}  // namespace opfit::openvino
