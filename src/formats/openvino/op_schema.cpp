#include "formats/openvino/op_schema.h"

namespace opfit::openvino {
namespace {

constexpr const char* kOps =
#include "formats/openvino/op_names.inc"
    ;

void name_operands(OpSchema& schema) {
  schema.set_operands("Convolution, GroupConvolution, ConvolutionBackpropData", "input, filter");
  schema.set_operands("MVN, NormalizeL2, ReduceMean, ReduceSum, ReduceMax, ReduceMin", "input, axes");
  schema.set_operands("StridedSlice", "input, begin, end, strides");
}

void classify_ops(OpSchema& schema) {
  schema.set_kind("ShapeOf", OpKind::shape);
  schema.set_kind("Pad", OpKind::pad);
  schema.set_kind("Transpose", OpKind::transpose);
  schema.set_kind(
      "Add, Subtract, Multiply, Divide, Mod, FloorMod, Power, Minimum, Maximum, SquaredDifference, Select, Equal, "
      "NotEqual, Less, LessEqual, Greater, GreaterEqual, LogicalAnd, LogicalOr, LogicalXor, BitwiseAnd, BitwiseOr, "
      "BitwiseXor, FakeQuantize",
      OpKind::broadcasting);
  schema.set_kind(
      "Convolution, GroupConvolution, ConvolutionBackpropData, GroupConvolutionBackpropData, MaxPool, AvgPool",
      OpKind::window);
}

void assign_layouts(OpSchema& schema) {
  schema.set_layout(
      "Convolution, DeformableConvolution, MaxPool, AvgPool, AdaptiveMaxPool, AdaptiveAvgPool, BatchNormInference, "
      "GroupNormalization, LRN, Interpolate, DepthToSpace, SpaceToDepth",
      kChannelsFirst);
  // A grouped filter has the groups as its first axis.
  schema.set_layout("GroupConvolution", kChannelsFirst, "NNC*");
  schema.set_layout("ConvolutionBackpropData", kChannelsFirst, "CN*");
  schema.set_layout("GroupConvolutionBackpropData", kChannelsFirst, "NCN*");
  schema.set_layout("MatMul, ScaledDotProductAttention", kChannelsLast);
}

WindowAttributes window_of(const Node& n) {
  const bool is_automatic = has_word(n, "auto_pad", "valid") || has_word(n, "auto_pad", "same_upper") ||
                            has_word(n, "auto_pad", "same_lower");
  return {integers_or_none(n, "kernel"), integers_or_none(n, "strides"), integers_or_none(n, "dilations"),
          is_automatic ? Ints{} : integers_or_none(n, "pads_begin")};
}

bool aligns_corners(const Node& n) {
  return has_word(n, "coordinate_transformation_mode", "align_corners") ||
         integers_or_none(n, "align_corners") == Ints{1};
}

double output_channels_of(const Node& n, const std::vector<double>& filter) {
  const std::string_view layout = op_schema().op(n.type).filter_layout;
  const std::string_view leading = layout.empty() ? kChannelsFirst : layout;
  if (filter.size() < leading.size()) return 0;
  double channels = 1;
  for (size_t axis = 0; axis < leading.size(); ++axis) {
    if (leading[axis] == 'N') channels *= filter[axis];
  }
  return channels;
}

}  // namespace

const OpSchema& op_schema() {
  static const OpSchema built = [] {
    OpSchema schema{
        .image_layout = kChannelsFirst,
        // As OpenVINO's operation sets name them, and as its files do.
        .synonyms = {{"Relu", "ReLU"}, {"PRelu", "PReLU"}, {"Softmax", "SoftMax"}},
        .window = window_of,
        .aligns_corners = aligns_corners,
        .output_channels = output_channels_of,
    };
    schema.add_ops(kOps);
    name_operands(schema);
    classify_ops(schema);
    assign_layouts(schema);
    for (const Strings& names : schema.synonyms) schema.ops[names[1]] = schema.ops.at(names[0]);
    return schema;
  }();
  return built;
}

}  // namespace opfit::openvino
