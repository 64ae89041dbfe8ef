#include "formats/tflite/op_schema.h"

#include <algorithm>
#include <cmath>

#include "formats/tflite/custom_options.h"
#include "formats/tflite/lower/tidy.h"
#include "formats/tflite/schema.h"

namespace opfit::tflite {
namespace {

using Numbers = std::vector<double>;

constexpr const char* kCommonCustomOps =
    "TFLite_Detection_PostProcess: detections_per_class h_scale max_classes_per_detection max_detections "
    "nms_iou_threshold nms_score_threshold num_classes use_regular_nms w_scale x_scale y_scale "
    "Convolution2DTransposeBias: MaxPoolingWithArgmax2D: MaxUnpooling2D: Resampler:";

void add_builtin_ops(OpSchema& schema) {
  for (int code = 0; !builtin_name(code).starts_with("BUILTIN_"); ++code) {
    if (code == kCustomCode) continue;  // a custom op goes by its own name
    OpSpec& op = schema.ops[builtin_name(code)];
    for (const Field& field : options_of(code).fields) {
      op.attributes.emplace_back(field.name);
      if (!field.names.empty()) op.choices[std::string(field.name)] = {field.names.begin(), field.names.end()};
    }
  }
}

void name_operands(OpSchema& schema) {
  schema.set_operands("CONV_2D, DEPTHWISE_CONV_2D, CONV_3D, FULLY_CONNECTED", "input, filter, bias");
  schema.set_operands("TRANSPOSE_CONV", "output_shape, filter, input, bias");
  schema.set_operands("STRIDED_SLICE", "input, begin, end, strides");
  schema.set_operands("SLICE", "input, begin, size");
  schema.set_operands("PAD, PADV2, MIRROR_PAD", "input, paddings, constant_values");
  schema.set_operands("MEAN, SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, REDUCE_ANY, REDUCE_ALL", "input, axes");
  schema.set_operands("ARG_MAX, ARG_MIN, EXPAND_DIMS, REVERSE_V2, CUMSUM", "input, axis");
  schema.set_operands("SPLIT", "axis, input");
  schema.set_operands("SPLIT_V", "input, size_splits, axis");
  schema.set_operands("TRANSPOSE", "input, perm");
  schema.set_operands("RESHAPE, BROADCAST_TO", "input, shape");
  schema.set_operands("RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR", "input, size");
  schema.set_operands("TILE", "input, multiples");
  schema.set_operands("PRELU", "input, alpha");
  schema.set_operands("GATHER, GATHER_ND", "input, indices");
}

void classify_ops(OpSchema& schema) {
  schema.set_kind("SHAPE", OpKind::shape);
  schema.set_kind("PAD", OpKind::pad);
  schema.set_kind("TRANSPOSE", OpKind::transpose);
  schema.set_kind("CONV_2D, DEPTHWISE_CONV_2D, CONV_3D, TRANSPOSE_CONV, MAX_POOL_2D, AVERAGE_POOL_2D, L2_POOL_2D",
                  OpKind::window);
}

WindowAttributes window_of(const Node& n) {
  const auto pair = [&](const char* height, const char* width) {
    return Ints{n.attributes.integer(height, 1), n.attributes.integer(width, 1)};
  };
  return {pair("filter_height", "filter_width"), pair("stride_h", "stride_w"),
          pair("dilation_h_factor", "dilation_w_factor")};
}

bool is_depthwise(const Node& n) { return n.type == "DEPTHWISE_CONV_2D"; }

double output_channels_of(const Node& n, const Numbers& filter) {
  return is_depthwise(n) || n.type == "CONV_3D" ? filter.back() : filter.front();
}

// How far a transposed convolution's height and width are from those that its stride and padding imply.
Numbers output_surplus(const Node& n) {
  const Numbers input = fixed_sizes(op_schema().operand(n, "input"));
  const Numbers filter = fixed_sizes(op_schema().operand(n, "filter"));
  const Numbers output = n.outputs.empty() ? Numbers{} : fixed_sizes(n.outputs[0]);
  if (input.size() != 4 || output.size() != 4) return {};
  const WindowAttributes window = window_of(n);
  Numbers surplus;
  for (const int axis : {1, 2}) {
    const double kernel = filter.size() == 4 ? filter[axis] : static_cast<double>(window.kernel[axis - 1]);
    const auto stride = static_cast<double>(window.strides[axis - 1]);
    const double overhang = has_word(n, "padding", "valid") ? std::max(kernel - stride, 0.0) : 0;
    surplus.push_back(output[axis] - input[axis] * stride - overhang);
  }
  return surplus;
}

// The largest sum of one output channel's absolute weights, in quantization steps.
Numbers weight_sum(const Node& n) {
  const Value filter = op_schema().operand(n, "filter");
  if (!filter || !filter.is_constant() || !filter.is_quantized() || !is_integer(filter.dtype())) return {};
  const Ints weights = filter.constant().ints();
  if (weights.empty() || filter.rank() == 0) return {};
  const Ints& zeros = filter.quantization().zero_points;
  Numbers sums(static_cast<size_t>(output_channels_of(n, fixed_sizes(filter))));
  const size_t each = weights.size() / sums.size();
  for (size_t i = 0; i < weights.size(); ++i) {
    const size_t channel = is_depthwise(n) ? i % sums.size() : i / each;
    sums[channel] += std::abs(static_cast<double>(weights[i]) - static_cast<double>(zeros[channel % zeros.size()]));
  }
  return {std::ranges::max(sums)};
}

// TensorFlow writes a dilated convolution as SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND.
Numbers around_convolution(const Node& n) {
  const auto user = [](const Node* of) { return of && of->outputs.size() == 1 ? of->outputs[0].only_user() : nullptr; };
  const auto maker = [](const Node* of) { return of && of->optional_input(0) ? of->inputs[0].producer() : nullptr; };
  const Node* conv = n.type == "SPACE_TO_BATCH_ND" ? user(&n) : maker(&n);
  const bool is_so = conv && (conv->type == "CONV_2D" || is_depthwise(*conv)) && maker(conv) && user(conv) &&
                     maker(conv)->type == "SPACE_TO_BATCH_ND" && user(conv)->type == "BATCH_TO_SPACE_ND";
  return {is_so ? 1.0 : 0.0};
}

}  // namespace

const OpSchema& op_schema() {
  static const OpSchema built = [] {
    using enum FormatFact::Form;
    OpSchema schema{
        .custom_prefixes = {"Flex", "BUILTIN_"},
        .has_capital_names = true,
        .facts = {{"output_surplus", list, output_surplus},
                  {"weight_sum", single, weight_sum},
                  {"around_a_convolution", flag, around_convolution}},
        .version = [](const Node& n) { return n.version == 0 ? patterns::lowest_version(n) : n.version; },
        .packed_attributes = custom_options,
        .window = window_of,
        .aligns_corners = [](const Node& n) { return n.attributes.flag("align_corners"); },
        .output_channels = output_channels_of,
    };
    schema.add_ops(kCommonCustomOps);
    add_builtin_ops(schema);
    name_operands(schema);
    classify_ops(schema);
    schema.set_layout("CONV_3D", kChannelsLast, "*CN");
    return schema;
  }();
  return built;
}

}  // namespace opfit::tflite
