#pragma once

#include "formats/common/import.h"

namespace opfit::onnx::importing {

using Import = Outcome (*)(Builder& b, const Node& n);

struct CheckedConverter {
  std::string_view op;  // outside the default domain, "domain:Type"
  Import import_ops;
  std::string_view attributes = {};  // space-separated names that the converter handles; any other is refused
};

using CheckedConverters = std::vector<CheckedConverter>;

CheckedConverters attention_ops();
CheckedConverters block_ops();
CheckedConverters control_ops();
CheckedConverters convolution_ops();
CheckedConverters decoder_fusion_ops();
CheckedConverters detection_ops();
CheckedConverters elementwise_ops();
CheckedConverters generator_ops();
CheckedConverters indexing_ops();
CheckedConverters linear_ops();
CheckedConverters loss_ops();
CheckedConverters movement_ops();
CheckedConverters normalization_ops();
CheckedConverters pool_ops();
CheckedConverters quantized_ops();
CheckedConverters random_ops();
CheckedConverters recurrent_ops();
CheckedConverters reduction_ops();
CheckedConverters resize_ops();
CheckedConverters sequence_ops();
CheckedConverters signal_ops();
CheckedConverters transformer_fusion_ops();

const OpConverter* find_converter(const Node& n);

// Helpers that the op converters of several families share.
Value activation(Builder& b, std::string_view name, Value x, const Floats& parameters);
size_t parameter_count(std::string_view activation_name);
Value average_pool(Builder& b, const Node& n, Value x);
Value convolution(Builder& b, const Node& n, const Values& inputs);
Value gemm(Builder& b, const Node& n, Value left, Value right, Value addend);
Value softmax(Builder& b, Value x, int64_t axis, bool flattens, bool log = false);
Shape split_sizes(Dim size, Dim piece, int64_t count);  // the last piece takes what is left

// Turns dynamically quantized products back into float ones with quantized weights. Runs on ONNX nodes, before import.
void fuse_dynamic_quantization(Graph& graph, bool stays_in_onnx);

}  // namespace opfit::onnx::importing
