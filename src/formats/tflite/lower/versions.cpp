#include <algorithm>
#include <array>

#include "formats/tflite/lower/tidy.h"

// Each version of an op adds one ability, so a node needs the highest among those that it uses.
namespace opfit::tflite::patterns {
namespace {

// For each dtype, the first version of the op that accepts it as its data input.
struct DTypeVersions {
  std::string_view op;
  int int8 = 1;
  int int16 = 1;
  int int64 = 1;
  int boolean = 1;
};

constexpr std::array<DTypeVersions, 57> kByDType{{
    {"ABS", 2, 3},
    {"ADD", 2, 3, 4},
    {"ARG_MAX", 2, 1, 1, 3},
    {"ARG_MIN", 2, 1, 1, 3},
    {"AVERAGE_POOL_2D", 2, 3},
    {"BATCH_MATMUL", 2, 3},
    {"BROADCAST_TO", 3, 3},
    {"CONCATENATION", 2, 3},
    {"CONV_2D", 3, 4},
    {"DEPTHWISE_CONV_2D", 3, 5},
    {"DEPTH_TO_SPACE", 2},
    {"DEQUANTIZE", 2, 3},
    {"DYNAMIC_UPDATE_SLICE", 1, 4},
    {"EQUAL", 2, 5},
    {"EXP", 2, 2},
    {"FLOOR_DIV", 3, 3},
    {"FLOOR_MOD", 2, 2},
    {"FULLY_CONNECTED", 4, 7},
    {"GATHER", 2, 4, 1, 3},
    {"GATHER_ND", 1, 3, 1, 5},
    {"GELU", 2},
    {"L2_NORMALIZATION", 2},
    {"LEAKY_RELU", 1, 2},
    {"LESS", 2, 3},
    {"LESS_EQUAL", 2},
    {"LOG", 2, 2},
    {"LOGISTIC", 2, 3},
    {"LOG_SOFTMAX", 2},
    {"MAXIMUM", 2, 4},
    {"MAX_POOL_2D", 2, 3},
    {"MEAN", 2, 3},
    {"MINIMUM", 2, 4},
    {"MIRROR_PAD", 2, 3},
    {"MUL", 2, 4, 5},
    {"NOT_EQUAL", 2, 4},
    {"PAD", 2, 3, 1, 5},
    {"PADV2", 2, 3, 1, 5},
    {"REDUCE_MAX", 2, 3},
    {"REDUCE_MIN", 2, 3},
    {"RELU", 2, 3},
    {"RELU6", 2, 3},
    {"RESIZE_BILINEAR", 2, 4},
    {"RESIZE_NEAREST_NEIGHBOR", 2, 4},
    {"REVERSE_V2", 3, 1, 1, 2},
    {"RSQRT", 2, 3},
    {"SLICE", 2, 4},
    {"SOFTMAX", 2, 3},
    {"SPACE_TO_DEPTH", 2},
    {"SQRT", 2, 2},
    {"SQUARED_DIFFERENCE", 2},
    {"STRIDED_SLICE", 2, 1, 1, 3},
    {"SUB", 2, 5, 4},
    {"SUM", 2},
    {"TANH", 2, 3},
    {"TILE", 3},
    {"TOPK_V2", 2, 3},
    {"TRANSPOSE", 2, 5, 1, 3},
}};

int version_for_dtype(const Node& node) {
  const auto row = std::ranges::find_if(kByDType, [&](const auto& one) { return one.op == node.type; });
  if (row == kByDType.end()) return 1;
  switch (node.input(0).dtype()) {
    case DType::int8:
      return row->int8;
    case DType::int16:
      return row->int16;
    case DType::int64:
      return row->int64;
    case DType::boolean:
      return row->boolean;
    default:
      return 1;
  }
}

int version_for_rank(const Node& node) {
  const std::string& op = node.type;
  const int rank = node.output().rank();
  if (rank <= 4) return 1;
  if (op == "TRANSPOSE") return rank == 5 ? 4 : 6;
  if (op == "SLICE") return 5;
  if (op == "STRIDED_SLICE" || op == "PAD" || op == "PADV2") return 4;
  if (node.inputs.size() != 2 || node.input(0).shape() == node.input(1).shape()) return 1;
  if (op == "MAXIMUM" || op == "MINIMUM") return 3;
  return op == "DIV" ? 2 : 1;
}

int cast_version(DType dtype) {
  switch (dtype) {
    case DType::bfloat16:
      return 7;
    case DType::float16:
    case DType::float64:
      return 5;
    case DType::uint16:
      return 4;
    case DType::int8:
      return 3;
    default:
      return dtype == DType::uint32 ? 2 : 1;
  }
}

int version_for_weights(const Node& node) {
  const Value x = node.input(0);
  const Value weights = node.input(1);
  const bool hybrid = x.is_float() && weights.is_quantized();
  const bool per_channel = weights.quantization().is_per_axis();
  const Attributes& options = node.attributes;
  if (node.type == "CONV_2D") {
    if (!may_equal(x.dim(3), weights.dim(3))) return 6;
    if (!hybrid) return 1;
    return per_channel ? 5 : 2;
  }
  if (node.type == "DEPTHWISE_CONV_2D") {
    if (hybrid) return per_channel ? 6 : 4;
    return options.integer("dilation_h_factor", 1) != 1 || options.integer("dilation_w_factor", 1) != 1 ? 2 : 1;
  }
  if (weights.dtype() == DType::int4) return 12;
  if (hybrid) return per_channel ? 12 : 9;
  return options.flag("keep_num_dims") ? 5 : 1;
}

int version_for_options(const Node& node) {
  const std::string& op = node.type;
  const Attributes& options = node.attributes;
  const Value x = node.input(0);
  const Value result = node.output();
  if (op == "CONV_2D" || op == "DEPTHWISE_CONV_2D" || op == "FULLY_CONNECTED") return version_for_weights(node);
  if (op == "TRANSPOSE_CONV") return 3;  // for its bias
  if (op == "BROADCAST_TO") return 2;    // no runtime registers version 1
  if (op == "CAST") return std::max(cast_version(x.dtype()), cast_version(result.dtype()));
  if (op == "GATHER") return options.integer("batch_dims", 0) != 0 ? 5 : 1;
  if (op == "RESIZE_BILINEAR") return options.flag("half_pixel_centers") ? 3 : 1;
  if (op == "RESIZE_NEAREST_NEIGHBOR")
    return options.flag("half_pixel_centers") || options.flag("align_corners") ? 3 : 1;
  if (op == "QUANTIZE") return result.dtype() == DType::int16 ? 2 : 1;
  if (op == "DEQUANTIZE" && x.dtype() == DType::float16) return 3;
  if (op == "EMBEDDING_LOOKUP") return node.input(1).dtype() == DType::int4 ? 4 : 3;
  if (op == "DEQUANTIZE" && x.dtype() == DType::int4) return 6;
  if (op == "DEQUANTIZE") return x.quantization().is_per_axis() ? 5 : 1;
  if (op == "FLOOR_DIV") return x.is_float() ? 2 : 1;
  if (op == "GELU" || op == "RELU") return x.is_quantized() ? 2 : 1;
  if (op == "MUL" && x.is_quantized()) {
    return x.quantization().scale() * node.input(1).quantization().scale() >= result.quantization().scale() ? 3 : 1;
  }
  return 1;
}

}  // namespace

int lowest_version(const Node& node) {
  return std::max(
      {version_for_dtype(node), version_for_rank(node), version_for_options(node), lowest_safe_version(node)});
}

// FULLY_CONNECTED gained per-channel scales without a new version. Runtimes up to 2.9.1 give zeros for those, and know
// versions up to 9, so version 10 makes them refuse the model.
int lowest_safe_version(const Node& node) {
  const Value weights = node.type == "FULLY_CONNECTED" ? node.optional_input(1) : Value();
  return weights && weights.quantization().scales.size() > 1 ? 10 : 1;
}

}  // namespace opfit::tflite::patterns
