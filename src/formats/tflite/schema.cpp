#include "formats/tflite/schema.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace opfit::tflite {
namespace {

using enum FieldType;
using Name = std::string_view;

constexpr auto kTensorTypes = std::to_array<Name>({"FLOAT32", "FLOAT16", "INT32", "UINT8", "INT64", "STRING", "BOOL", "INT16", "COMPLEX64", "INT8", "FLOAT64", "COMPLEX128", "UINT64", "RESOURCE", "VARIANT", "UINT32", "UINT16", "INT4", "BFLOAT16", "INT2", "UINT4", "FLOAT8_E4M3FN", "FLOAT8_E5M2"});
constexpr std::array kKinds{Kind::float32, Kind::float16, Kind::int32, Kind::uint8, Kind::int64, Kind::opaque, Kind::boolean, Kind::int16, Kind::complex64, Kind::int8, Kind::float64, Kind::complex128, Kind::uint64, Kind::opaque, Kind::opaque, Kind::uint32, Kind::uint16, Kind::int4, Kind::bfloat16, Kind::opaque, Kind::uint4};

constexpr auto kPaddings = std::to_array<Name>({"SAME", "VALID"});
constexpr auto kActivations = std::to_array<Name>({"NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"});
constexpr auto kWeightsFormats = std::to_array<Name>({"DEFAULT", "SHUFFLED4x16INT8"});
constexpr auto kKernelTypes = std::to_array<Name>({"FULL", "BASIC"});
constexpr auto kCombiners = std::to_array<Name>({"SUM", "MEAN", "SQRTN"});
constexpr auto kMirrorModes = std::to_array<Name>({"REFLECT", "SYMMETRIC"});
constexpr auto kProjections = std::to_array<Name>({"UNKNOWN", "SPARSE", "DENSE"});
constexpr auto kWindowFunctions = std::to_array<Name>({"UNSUPPORTED", "ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"});
constexpr auto kAlgorithms = std::to_array<Name>({"DEFAULT", "PHILOX", "THREEFRY"});
constexpr auto kDirections = std::to_array<Name>({"EQ", "NE", "GE", "GT", "LE", "LT"});
constexpr auto kCompareTypes = std::to_array<Name>({"NOTYPE", "FLOAT", "FLOAT_TOTAL_ORDER", "SIGNED", "UNSIGNED"});

constexpr Field kPadding{"padding", int8, 0, kPaddings};
constexpr Field kActivation{"fused_activation_function", int8, 0, kActivations};
constexpr Field kAsymmetric{"asymmetric_quantize_inputs", boolean};

constexpr Name kUnnamedPrefix = "BUILTIN_";

// In the order of their codes.
const std::vector<Builtin>& builtins() {
  static const OptionTable pool{5, false, {kPadding, {"stride_w"}, {"stride_h"}, {"filter_width"}, {"filter_height"}, kActivation}};
  static const OptionTable conv_3d{106, false, {kPadding, {"stride_d"}, {"stride_w"}, {"stride_h"}, kActivation, {"dilation_d_factor", int32, 1}, {"dilation_w_factor", int32, 1}, {"dilation_h_factor", int32, 1}}};
  static const OptionTable random{114, false, {{"seed", int64}, {"seed2", int64}}};
  static const OptionTable reducer{27, false, {{"keep_dims", boolean}}};
  static const std::vector<Builtin> all{
      {"ADD", {11, false, {kActivation, {"pot_scale_int16", boolean, 1}}}},
      {"AVERAGE_POOL_2D", pool},
      {"CONCATENATION", {10, false, {{"axis"}, kActivation}}},
      {"CONV_2D", {1, false, {kPadding, {"stride_w"}, {"stride_h"}, kActivation, {"dilation_w_factor", int32, 1}, {"dilation_h_factor", int32, 1}, {"quantized_bias_type", int8, 0, kTensorTypes}}}},
      {"DEPTHWISE_CONV_2D", {2, false, {kPadding, {"stride_w"}, {"stride_h"}, {"depth_multiplier"}, kActivation, {"dilation_w_factor", int32, 1}, {"dilation_h_factor", int32, 1}}}},
      {"DEPTH_TO_SPACE", {94, false, {{"block_size"}}}},
      {"DEQUANTIZE", {38}},
      {"EMBEDDING_LOOKUP"},
      {"FLOOR"},
      {"FULLY_CONNECTED", {8, false, {kActivation, {"weights_format", int8, 0, kWeightsFormats}, {"keep_num_dims", boolean}, kAsymmetric, {"quantized_bias_type", int8, 0, kTensorTypes}, {"quant_spec", bytes}}}},
      {"HASHTABLE_LOOKUP"},
      {"L2_NORMALIZATION", {12, false, {kActivation}}},
      {"L2_POOL_2D", pool},
      {"LOCAL_RESPONSE_NORMALIZATION", {13, false, {{"radius"}, {"bias", float32}, {"alpha", float32}, {"beta", float32}}}},
      {"LOGISTIC"},
      {"LSH_PROJECTION", {4, false, {{"type", int8, 0, kProjections}}}},
      {"LSTM", {14, false, {kActivation, {"cell_clip", float32}, {"proj_clip", float32}, {"kernel_type", int8, 0, kKernelTypes}, kAsymmetric}}},
      {"MAX_POOL_2D", pool},
      {"MUL", {21, false, {kActivation}}},
      {"RELU"},
      {"RELU_N1_TO_1"},
      {"RELU6"},
      {"RESHAPE", {17, false, {{"new_shape", int32s}}}},
      {"RESIZE_BILINEAR", {15, false, {{}, {}, {"align_corners", boolean}, {"half_pixel_centers", boolean}}}},
      {"RNN", {7, false, {kActivation, kAsymmetric}}},
      {"SOFTMAX", {9, false, {{"beta", float32}}}},
      {"SPACE_TO_DEPTH", {19, false, {{"block_size"}}}},
      {"SVDF", {6, false, {{"rank"}, kActivation, kAsymmetric}}},
      {"TANH"},
      {"CONCAT_EMBEDDINGS", {3, false, {{"num_channels"}, {"num_columns_per_channel", int32s}, {"embedding_dim_per_channel", int32s}}}},
      {"SKIP_GRAM", {18, false, {{"ngram_size"}, {"max_skip_size"}, {"include_all_ngrams", boolean}}}},
      {"CALL", {16, false, {{"subgraph", subgraph}}}},
      {"CUSTOM"},
      {"EMBEDDING_LOOKUP_SPARSE", {20, false, {{"combiner", int8, 0, kCombiners}}}},
      {"PAD", {22}},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", {31, false, {{"time_major", boolean}, kActivation, kAsymmetric}}},
      {"GATHER", {23, false, {{"axis"}, {"batch_dims"}}}},
      {"BATCH_TO_SPACE_ND", {24}},
      {"SPACE_TO_BATCH_ND", {25}},
      {"TRANSPOSE", {26}},
      {"MEAN", reducer},
      {"SUB", {28, false, {kActivation, {"pot_scale_int16", boolean, 1}}}},
      {"DIV", {29, false, {kActivation}}},
      {"SQUEEZE", {30, false, {{"squeeze_dims", int32s}}}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", {71, false, {kActivation, {"cell_clip", float32}, {"proj_clip", float32}, {"time_major", boolean}, kAsymmetric, {"diagonal_recurrent_tensors", boolean}}}},
      {"STRIDED_SLICE", {32, false, {{"begin_mask"}, {"end_mask"}, {"ellipsis_mask"}, {"new_axis_mask"}, {"shrink_axis_mask"}, {"offset", boolean}}}},
      {"BIDIRECTIONAL_SEQUENCE_RNN", {70, false, {{"time_major", boolean}, kActivation, {"merge_outputs", boolean}, kAsymmetric}}},
      {"EXP", {33}},
      {"TOPK_V2", {34}},
      {"SPLIT", {35, false, {{"num_splits"}}}},
      {"LOG_SOFTMAX", {36}},
      {"DELEGATE"},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", {69, false, {kActivation, {"cell_clip", float32}, {"proj_clip", float32}, {"merge_outputs", boolean}, {"time_major", boolean, 1}, kAsymmetric}}},
      {"CAST", {37, false, {{"in_data_type", int8, 0, kTensorTypes}, {"out_data_type", int8, 0, kTensorTypes}}}},
      {"PRELU"},
      {"MAXIMUM", {39}},
      {"ARG_MAX", {40, false, {{"output_type", int8, 0, kTensorTypes}}}},
      {"MINIMUM", {39}},
      {"LESS", {41}},
      {"NEG", {42}},
      {"PADV2", {43}},
      {"GREATER", {44}},
      {"GREATER_EQUAL", {45}},
      {"LESS_EQUAL", {46}},
      {"SELECT", {47}},
      {"SLICE", {48}},
      {"SIN"},
      {"TRANSPOSE_CONV", {49, false, {kPadding, {"stride_w"}, {"stride_h"}, kActivation, {"quantized_bias_type", int8, 0, kTensorTypes}}}},
      {"SPARSE_TO_DENSE", {50, false, {{"validate_indices", boolean}}}},
      {"TILE", {51}},
      {"EXPAND_DIMS", {52}},
      {"EQUAL", {53}},
      {"NOT_EQUAL", {54}},
      {"LOG"},
      {"SUM", reducer},
      {"SQRT"},
      {"RSQRT"},
      {"SHAPE", {55, false, {{"out_type", int8, 0, kTensorTypes}}}},
      {"POW", {56}},
      {"ARG_MIN", {57, false, {{"output_type", int8, 0, kTensorTypes}}}},
      {"FAKE_QUANT", {58, false, {{"min", float32}, {"max", float32}, {"num_bits"}, {"narrow_range", boolean}}}},
      {"REDUCE_PROD", reducer},
      {"REDUCE_MAX", reducer},
      {"PACK", {59, false, {{"values_count"}, {"axis"}}}},
      {"LOGICAL_OR", {60}},
      {"ONE_HOT", {61, false, {{"axis"}}}},
      {"LOGICAL_AND", {62}},
      {"LOGICAL_NOT", {63}},
      {"UNPACK", {64, false, {{"num"}, {"axis"}}}},
      {"REDUCE_MIN", reducer},
      {"FLOOR_DIV", {65}},
      {"REDUCE_ANY", reducer},
      {"SQUARE", {66}},
      {"ZEROS_LIKE", {67}},
      {"FILL", {68}},
      {"FLOOR_MOD", {72}},
      {"RANGE", {73}},
      {"RESIZE_NEAREST_NEIGHBOR", {74, false, {{"align_corners", boolean}, {"half_pixel_centers", boolean}}}},
      {"LEAKY_RELU", {75, false, {{"alpha", float32}}}},
      {"SQUARED_DIFFERENCE", {76}},
      {"MIRROR_PAD", {77, false, {{"mode", int8, 0, kMirrorModes}}}},
      {"ABS", {78}},
      {"SPLIT_V", {79, false, {{"num_splits"}}}},
      {"UNIQUE", {80, false, {{"idx_out_type", int8, 2, kTensorTypes}}}},
      {"CEIL"},
      {"REVERSE_V2", {81}},
      {"ADD_N", {82}},
      {"GATHER_ND", {83}},
      {"COS", {84}},
      {"WHERE", {85}},
      {"RANK", {86}},
      {"ELU"},
      {"REVERSE_SEQUENCE", {87, false, {{"seq_dim"}, {"batch_dim"}}}},
      {"MATRIX_DIAG", {88}},
      {"QUANTIZE", {89}},
      {"MATRIX_SET_DIAG", {90}},
      {"ROUND"},
      {"HARD_SWISH", {91}},
      {"IF", {92, false, {{"then_subgraph_index", subgraph}, {"else_subgraph_index", subgraph}}}},
      {"WHILE", {93, false, {{"cond_subgraph_index", subgraph}, {"body_subgraph_index", subgraph}}}},
      {"NON_MAX_SUPPRESSION_V4", {95}},
      {"NON_MAX_SUPPRESSION_V5", {96}},
      {"SCATTER_ND", {97}},
      {"SELECT_V2", {98}},
      {"DENSIFY", {99}},
      {"SEGMENT_SUM", {100}},
      {"BATCH_MATMUL", {101, false, {{"adj_x", boolean}, {"adj_y", boolean}, kAsymmetric}}},
      {"PLACEHOLDER_FOR_GREATER_OP_CODES"},
      {"CUMSUM", {102, false, {{"exclusive", boolean}, {"reverse", boolean}}}},
      {"CALL_ONCE", {103, false, {{"init_subgraph_index", subgraph}}}},
      {"BROADCAST_TO", {104}},
      {"RFFT2D", {105}},
      {"CONV_3D", conv_3d},
      {"IMAG"},
      {"REAL"},
      {"COMPLEX_ABS"},
      {"HASHTABLE", {107, false, {{"table_id"}, {"key_dtype", int8, 0, kTensorTypes}, {"value_dtype", int8, 0, kTensorTypes}}}},
      {"HASHTABLE_FIND", {108}},
      {"HASHTABLE_IMPORT", {109}},
      {"HASHTABLE_SIZE", {110}},
      {"REDUCE_ALL", reducer},
      {"CONV_3D_TRANSPOSE", conv_3d},
      {"VAR_HANDLE", {111, false, {{"container", text}, {"shared_name", text}}}},
      {"READ_VARIABLE", {112}},
      {"ASSIGN_VARIABLE", {113}},
      {"BROADCAST_ARGS"},
      {"RANDOM_STANDARD_NORMAL", random},
      {"BUCKETIZE", {115, false, {{"boundaries", floats}}}},
      {"RANDOM_UNIFORM", random},
      {"MULTINOMIAL", random},
      {"GELU", {116, false, {{"approximate", boolean}}}},
      {"DYNAMIC_UPDATE_SLICE", {117}},
      {"RELU_0_TO_1"},
      {"UNSORTED_SEGMENT_PROD", {118}},
      {"UNSORTED_SEGMENT_MAX", {119}},
      {"UNSORTED_SEGMENT_SUM", {121}},
      {"ATAN2", {122}},
      {"UNSORTED_SEGMENT_MIN", {120}},
      {"SIGN", {123}},
      {"BITCAST", {124}},
      {"BITWISE_XOR", {125}},
      {"RIGHT_SHIFT", {126}},
      {"STABLEHLO_LOGISTIC"},
      {"STABLEHLO_ADD"},
      {"STABLEHLO_DIVIDE"},
      {"STABLEHLO_MULTIPLY"},
      {"STABLEHLO_MAXIMUM"},
      {"STABLEHLO_RESHAPE"},
      {"STABLEHLO_CLAMP"},
      {"STABLEHLO_CONCATENATE", {1, true, {{"dimension", int64}}}},
      {"STABLEHLO_BROADCAST_IN_DIM", {2, true, {{"broadcast_dimensions", int64s}}}},
      {"STABLEHLO_CONVOLUTION", {4, true, {{"window_strides", int64s}, {"padding", int64s}, {"lhs_dilation", int64s}, {"rhs_dilation", int64s}, {"window_reversal", booleans}, {"input_batch_dimension", int64}, {"input_feature_dimension", int64}, {"input_spatial_dimensions", int64s}, {"kernel_input_feature_dimension", int64}, {"kernel_output_feature_dimension", int64}, {"kernel_spatial_dimensions", int64s}, {"output_batch_dimension", int64}, {"output_feature_dimension", int64}, {"output_spatial_dimensions", int64s}, {"feature_group_count", int64}, {"batch_group_count", int64}, {"precision_config", int32s}}}},
      {"STABLEHLO_SLICE", {3, true, {{"start_indices", int64s}, {"limit_indices", int64s}, {"strides", int64s}}}},
      {"STABLEHLO_CUSTOM_CALL", {5, true, {{"call_target_name", text}, {"has_side_effect", boolean}, {"backend_config", text}, {"api_version"}, {"called_computations", subgraphs}, {"custom_attributes", bytes}}}},
      {"STABLEHLO_REDUCE", {6, true, {{"dimensions", int64s}, {"body_subgraph_index", subgraph}}}},
      {"STABLEHLO_ABS"},
      {"STABLEHLO_AND"},
      {"STABLEHLO_COSINE"},
      {"STABLEHLO_EXPONENTIAL"},
      {"STABLEHLO_FLOOR"},
      {"STABLEHLO_LOG"},
      {"STABLEHLO_MINIMUM"},
      {"STABLEHLO_NEGATE"},
      {"STABLEHLO_OR"},
      {"STABLEHLO_POWER"},
      {"STABLEHLO_REMAINDER"},
      {"STABLEHLO_RSQRT"},
      {"STABLEHLO_SELECT"},
      {"STABLEHLO_SUBTRACT"},
      {"STABLEHLO_TANH"},
      {"STABLEHLO_SCATTER", {7, true, {{"indices_are_sorted", boolean}, {"update_window_dims", int64s}, {"inserted_window_dims", int64s}, {"scatter_dims_to_operand_dims", int64s}, {"index_vector_dim", int64}, {"unique_indices", boolean}, {"update_computation_subgraph_index", subgraph}}}},
      {"STABLEHLO_COMPARE", {8, true, {{"comparison_direction", int32, 0, kDirections}, {"compare_type", int32, 0, kCompareTypes}}}},
      {"STABLEHLO_CONVERT"},
      {"STABLEHLO_DYNAMIC_SLICE", {9, true, {{"slice_sizes", int64s}}}},
      {"STABLEHLO_DYNAMIC_UPDATE_SLICE"},
      {"STABLEHLO_PAD", {10, true, {{"edge_padding_low", int64s}, {"edge_padding_high", int64s}, {"interior_padding", int64s}}}},
      {"STABLEHLO_IOTA", {11, true, {{"iota_dimension", int64}}}},
      {"STABLEHLO_DOT_GENERAL", {12, true, {{"lhs_batching_dimensions", int64s}, {"rhs_batching_dimensions", int64s}, {"lhs_contracting_dimensions", int64s}, {"rhs_contracting_dimensions", int64s}, {"precision_config", int32s}}}},
      {"STABLEHLO_REDUCE_WINDOW", {13, true, {{"window_dimensions", int64s}, {"window_strides", int64s}, {"base_dilations", int64s}, {"window_dilations", int64s}, {"padding", int64s}, {"body_subgraph_index", subgraph}}}},
      {"STABLEHLO_SORT", {14, true, {{"dimension", int64}, {"is_stable", boolean}, {"comparator_subgraph_index", subgraph}}}},
      {"STABLEHLO_WHILE", {15, true, {{"cond_subgraph_index", subgraph}, {"body_subgraph_index", subgraph}}}},
      {"STABLEHLO_GATHER", {16, true, {{"offset_dims", int64s}, {"collapsed_slice_dims", int64s}, {"start_index_map", int64s}, {"index_vector_dim", int64}, {"slice_sizes", int64s}, {"indices_are_sorted", boolean}}}},
      {"STABLEHLO_TRANSPOSE", {17, true, {{"permutation", int64s}}}},
      {"DILATE", {18, true}},
      {"STABLEHLO_RNG_BIT_GENERATOR", {19, true, {{"algorithm", int8, 0, kAlgorithms}}}},
      {"REDUCE_WINDOW", {20, true, {{"reduce_function", int32, 0, kWindowFunctions}}}},
      {"STABLEHLO_COMPOSITE", {21, true, {{"name", text}, {"decomposition_subgraph_index", subgraph}, {"composite_attributes", bytes}, {"composite_attributes_format", int8}, {"version"}}}},
      {"STABLEHLO_SHIFT_LEFT", {22, true}},
      {"STABLEHLO_CBRT"},
      {"STABLEHLO_CASE", {23, true, {{"branch_subgraph_indices", subgraphs}}}},
  };
  return all;
}

bool is_listed(int code) { return code >= 0 && code < std::ssize(builtins()); }

}  // namespace

std::string builtin_name(int code) {
  return is_listed(code) ? std::string(builtins()[code].name) : fmt::format("{}{}", kUnnamedPrefix, code);
}

std::optional<int> builtin_code(std::string_view name) {
  if (name.starts_with(kUnnamedPrefix)) {
    name.remove_prefix(kUnnamedPrefix.size());
    int code = 0;
    const bool is_number = std::from_chars(name.data(), name.data() + name.size(), code).ec == std::errc();
    return is_number ? std::optional(code) : std::nullopt;
  }
  const auto found = std::find_if(builtins().begin(), builtins().end(), [&](const Builtin& op) { return op.name == name; });
  return found == builtins().end() ? std::nullopt : std::optional(static_cast<int>(found - builtins().begin()));
}

const OptionTable& options_of(int code) {
  static const OptionTable none;
  return is_listed(code) ? builtins()[code].options : none;
}

std::span<const std::string_view> tensor_type_names() { return kTensorTypes; }

Kind kind_of_tensor_type(int code) { return code >= 0 && code < std::ssize(kKinds) ? kKinds[code] : Kind::opaque; }

std::optional<int> tensor_type_of(Kind kind) {
  const auto* found = std::find(kKinds.begin(), kKinds.end(), kind);
  if (kind == Kind::opaque || found == kKinds.end()) return std::nullopt;
  return static_cast<int>(found - kKinds.begin());
}

}  // namespace opfit::tflite
