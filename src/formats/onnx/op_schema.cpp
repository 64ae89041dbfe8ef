#include "formats/onnx/op_schema.h"

#include "formats/onnx/fields.h"
#include "formats/onnx/op_facts.h"

namespace opfit::onnx {
namespace {

constexpr const char* kOps =
#include "formats/onnx/op_names.inc"
    ;

void name_operands(OpSchema& schema) {
  schema.set_operands("Conv, ConvTranspose, Gemm", "input, filter, bias");
  schema.set_operands("Slice", "input, starts, ends, axes, steps");
  // These were attributes in early opsets, so one limit serves both forms.
  schema.set_operands(
      "ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, "
      "ReduceSumSquare, Squeeze, Unsqueeze",
      "input, axes");
  schema.set_operands("Pad", "input, pads, value");
  schema.set_operands("Clip", "input, min, max");
  schema.set_operands("Split", "input, split");
  schema.set_operands("TopK", "input, k");
  schema.set_operands("Reshape", "input, shape");
  schema.set_operands("Resize", "input, roi, scales, sizes");
}

void classify_ops(OpSchema& schema) {
  schema.set_kind("Constant", OpKind::constant);
  schema.set_kind("Shape", OpKind::shape);
  schema.set_kind("Pad", OpKind::pad);
  schema.set_kind("Transpose", OpKind::transpose);
  schema.set_kind(
      "Add, Sub, Mul, Div, Mod, Pow, Min, Max, Mean, Sum, PRelu, Where, Equal, Less, LessOrEqual, Greater, "
      "GreaterOrEqual, And, Or, Xor, BitShift, BitwiseAnd, BitwiseOr, BitwiseXor",
      OpKind::broadcasting);
  schema.set_kind("Conv, ConvTranspose, MaxPool, AveragePool, LpPool", OpKind::window);
}

void assign_layouts(OpSchema& schema) {
  schema.set_layout(
      "Conv, ConvInteger, QLinearConv, DeformConv, FusedConv, MaxPool, AveragePool, LpPool, MaxUnpool, GlobalMaxPool, "
      "GlobalAveragePool, GlobalLpPool, BatchNormalization, InstanceNormalization, GroupNormalization, LRN, Resize, "
      "Upsample",
      kChannelsFirst);
  schema.set_layout("ConvTranspose", kChannelsFirst, "CN*");
  schema.set_layout("MatMul, MatMulInteger, QLinearMatMul, FusedMatMul, NhwcMaxPool", kChannelsLast);
}

WindowAttributes window_of(const Node& n) {
  Ints pads = integers_or_none(n, "pads");
  pads.resize(pads.size() / 2);  // all that come before, and then all that come after
  return {integers_or_none(n, "kernel_shape"), integers_or_none(n, "strides"), integers_or_none(n, "dilations"), pads};
}

double output_channels_of(const Node& n, const std::vector<double>& filter) {
  if (filter.size() < 2) return 0;
  const Ints groups = integers_or_none(n, "group");
  if (n.type == "ConvTranspose") return filter[1] * static_cast<double>(groups.empty() ? 1 : groups[0]);
  return n.type == "Gemm" && integers_or_none(n, "transB") != Ints{1} ? filter[1] : filter[0];
}

}  // namespace

const OpSchema& op_schema() {
  static const OpSchema built = [] {
    OpSchema schema{
        .image_layout = kChannelsFirst,
        .domains = {"ai.onnx", "ai.onnx.ml", "com.microsoft"},
        .facts = op_facts(),
        .is_out_of_order = [](const Node& n) { return n.attributes.has(kOutOfOrder); },
        .window = window_of,
        .aligns_corners = [](const Node& n) { return has_word(n, "coordinate_transformation_mode", "align_corners"); },
        .output_channels = output_channels_of,
    };
    schema.add_ops(kOps);
    name_operands(schema);
    classify_ops(schema);
    assign_layouts(schema);
    return schema;
  }();
  return built;
}

}  // namespace opfit::onnx
