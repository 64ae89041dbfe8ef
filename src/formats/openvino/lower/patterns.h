#pragma once

#include "formats/common/lower.h"
#include "formats/openvino/syntax.h"

namespace opfit::openvino {

LoweringPatterns attention_patterns();
LoweringPatterns control_patterns();
LoweringPatterns elementwise_patterns();
LoweringPatterns indexing_patterns();
LoweringPatterns linear_patterns();
LoweringPatterns movement_patterns();
LoweringPatterns quantization_patterns();
LoweringPatterns random_patterns();
LoweringPatterns reduction_patterns();
LoweringPatterns spatial_patterns();

// A layer's type, and an opset that contains the intended version of it.
struct Layer {
  std::string_view type;
  int opset = 1;
};

Node& emit_node(Lowering& b, Layer layer, const Values& inputs, const Types& outputs, Attributes attributes = {});
Value emit(Lowering& b, Layer layer, const Values& inputs, const Type& output, Attributes attributes = {});
// For layers whose inputs are broadcast.
Value emit_broadcasting(Lowering& b, Layer layer, const Values& inputs, const Type& output, Attributes attributes = {});

Value emit_strided_slice(Lowering& b, const Slice& op, Value x);
Value emit_convert(Lowering& b, Value x, const Type& to);

// The type of the node's result. Refuses arithmetic on quantized types, which IR does not have.
const Type& real_result(const Node& n);

}  // namespace opfit::openvino
