#pragma once

#include "formats/common/raise.h"

namespace opfit::onnx::raising {

using Raise = Outcome (*)(Builder& b, const Node& n);

struct OpMapping {
  std::string_view op;  // outside the default domain, "domain:Type"
  Raise raise;
  std::string_view attributes = {};  // those that `raise` heeds, between spaces; any other is refused
};

using OpMappings = std::vector<OpMapping>;

OpMappings attention_ops();
OpMappings control_ops();
OpMappings convolution_ops();
OpMappings detection_ops();
OpMappings elementwise_ops();
OpMappings generator_ops();
OpMappings indexing_ops();
OpMappings linear_ops();
OpMappings loss_ops();
OpMappings movement_ops();
OpMappings normalization_ops();
OpMappings pool_ops();
OpMappings quantized_ops();
OpMappings recurrent_ops();
OpMappings reduction_ops();
OpMappings resize_ops();
OpMappings sequence_ops();
OpMappings signal_ops();
OpMappings transformer_fusion_ops();

const Mapping* find_mapping(const Node& n);

// What several families share.
Value activation(Builder& b, std::string_view name, Value x, const Floats& parameters);
size_t parameter_count(std::string_view activation_name);
Value average_pool(Builder& b, const Node& n, Value x);
Value convolution(Builder& b, const Node& n, const Values& inputs);
Value gemm(Builder& b, const Node& n, Value left, Value right, Value addend);
Value softmax(Builder& b, Value x, int64_t axis, bool flattens, bool log = false);
Shape split_sizes(Dim size, Dim piece, int64_t count);  // the last piece takes what is left

// Works on the file's own nodes, before they are raised.
void fuse_dynamic_quantization(Graph& graph, bool stays_in_onnx);

}  // namespace opfit::onnx::raising
