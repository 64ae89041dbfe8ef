#include "formats/onnx/lower/emit.h"

#include <algorithm>
#include <map>

#include "formats/onnx/elements.h"
#include "formats/onnx/gaps.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/opset.h"

namespace opfit::onnx {
namespace {

using DTypes = uint32_t;

template <class... Each>
constexpr DTypes dtypes(Each... each) {
  return ((DTypes{1} << static_cast<int>(each)) | ...);
}

// ONNX Runtime runs float16 on its float32 kernels by itself.
constexpr DTypes kSingle = dtypes(DType::float16, DType::float32);
constexpr DTypes kFloats = kSingle | dtypes(DType::float64);
constexpr DTypes kWide = kFloats | dtypes(DType::int32, DType::int64);
constexpr DTypes kBytes = dtypes(DType::int8, DType::uint8);
constexpr DTypes kUnsigned = dtypes(DType::uint32, DType::uint64);
constexpr DTypes kIntegers = kBytes | kUnsigned | dtypes(DType::int16, DType::uint16, DType::int32, DType::int64);
constexpr DTypes kNumbers = kFloats | kIntegers;
constexpr DTypes kBoolean = dtypes(DType::boolean);
constexpr DTypes kAny = kNumbers | kBoolean;

struct Facts {
  DTypes kernels = kSingle;
  int since = 1;
  DTypes later_kernels = 0;
  int later_since = 0;
  bool keeps_dtype = true;  // its output has the dtype of its data inputs
};

Facts facts_of(std::string_view type) {
  static const auto table = [] {
    std::map<std::string_view, Facts> all;
    const auto list = [&](std::initializer_list<std::string_view> types, Facts facts) {
      for (const std::string_view each : types) all[each] = facts;
    };
    list({"Ceil", "Floor", "Sqrt", "Reciprocal", "Exp", "Log", "Sin", "Cos", "Tanh", "Sigmoid", "Relu", "Softmax",
          "LogSoftmax", "Gemm"},
         {kFloats});
    list({"Sinh", "Cosh", "Asinh", "Acosh", "Atanh", "Erf"}, {kSingle, 9});
    list({"Round"}, {kFloats, 11});
    list({"Abs"}, {kNumbers});
    list({"Sign"}, {kNumbers, 9});
    list({"Neg", "ReduceSum", "ReduceMean", "ReduceProd", "ReduceSumSquare"}, {kWide});
    list({"Add", "Sub", "Mul", "Div"}, {kWide | kUnsigned});
    list({"MatMul"}, {kFloats, 1, kWide | kUnsigned, 9});
    list({"Mod"}, {kNumbers, 10});
    list({"Pow"}, {kFloats, 1, kWide, 12});
    list({"Min", "Max"}, {kFloats, 1, kWide | kUnsigned | kBytes, 12});
    list({"Clip"}, {kSingle, 1, kWide | kUnsigned | kBytes, 12});
    list({"Equal"}, {kBoolean | dtypes(DType::int32, DType::int64), 1, kWide | kUnsigned, 11, false});
    list({"Less", "Greater"}, {kFloats, 1, kWide | kUnsigned, 9, false});
    list({"LessOrEqual", "GreaterOrEqual"}, {kWide | kUnsigned, 12, 0, 0, false});
    list({"IsNaN"}, {kFloats, 9, 0, 0, false});
    list({"Not", "And", "Or", "Xor"}, {kBoolean});
    list({"BitwiseNot", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}, {kIntegers, 18});
    list({"BitShift"}, {kUnsigned | dtypes(DType::uint8), 11});
    list({"Where"}, {kWide | dtypes(DType::uint8), 9});
    list({"ReduceMin", "ReduceMax"}, {kWide, 1, kBytes, 12});
    list({"ArgMin", "ArgMax"}, {kWide, 1, 0, 0, false});
    list({"CumSum", "TopK", "Range"}, {kWide & ~dtypes(DType::float16), 11});
    list({"Reshape", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Concat", "Split", "Gather"},
         {kAny, 1, dtypes(DType::bfloat16), 13});
    list({"Flatten"}, {kFloats, 1, kAny, 9});
    list({"Tile"}, {kAny});
    list({"Expand"}, {kAny, 8});
    list({"GatherElements", "GatherND", "ScatterND", "ScatterElements"}, {kAny, 11});
    list({"Pad"}, {kFloats, 1, kWide | kUnsigned | kBytes, 11});
    list({"DepthToSpace"}, {kFloats, 1, dtypes(DType::uint8), 13});
    list({"SpaceToDepth"}, {kFloats});
    list({"MaxPool"}, {kFloats, 1, kBytes, 12});
    list({"Resize"}, {kSingle | kBytes | dtypes(DType::int32), 11});
    list({"NonZero"}, {kBoolean, 9});
    list({"NonMaxSuppression"}, {dtypes(DType::float32), 10, 0, 0, false});
    list({"RoiAlign"}, {kFloats, 10});
    list({"QuantizeLinear", "DequantizeLinear", "ConvInteger", "MatMulInteger"}, {kAny, 10});
    list({"DynamicQuantizeLinear"}, {kAny, 11});
    list({"HardSwish"}, {kSingle, 14});
    list({"GridSample"}, {kSingle, 16});
    list({"LayerNormalization"}, {kSingle, 17});
    list({"Mish"}, {kSingle, 18});
    list({"Gelu"}, {kSingle, 20});
    return all;
  }();
  const auto found = table.find(type);
  return found == table.end() ? Facts{} : found->second;
}

// The types that the standard gives an op, and ONNX Runtime's kernels lack.
DTypes further_standard_dtypes(std::string_view type, int opset) {
  const auto is_among = [&](std::initializer_list<std::string_view> types) {
    return std::ranges::count(types, type) > 0;
  };
  if (is_among({"Add", "Sub", "Mul", "Div"})) return opset >= 14 ? kNumbers : 0;
  if (is_among({"Min", "Max", "Clip"})) return opset >= 12 ? kNumbers : kFloats;
  if (is_among({"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "TopK", "Pad", "ArgMin", "ArgMax"})) {
    return opset >= 11 ? kNumbers : 0;
  }
  if (is_among({"Where", "DepthToSpace", "SpaceToDepth"})) return kAny;
  if (type == "Neg") return dtypes(DType::int8, DType::int16);
  if (type == "CumSum" || type.starts_with("Reduce")) return kUnsigned;
  return (facts_of(type).kernels & kSingle) == kSingle ? kFloats : 0;
}

// The dtypes that can represent every value of `dtype`, the cheapest first.
std::vector<DType> wider_dtypes(DType dtype) {
  if (is_float(dtype)) return {DType::float32, DType::float64};
  if (byte_size(dtype) <= 2) return {DType::int32, DType::float32};
  return {DType::int64, DType::float64};
}

}  // namespace

int opset(const Lowering& b) { return b.options().opset == 0 ? kDefaultOpset : b.options().opset; }

bool can_use(const Lowering& b, int needed_opset) { return b.options().opset == 0 || opset(b) >= needed_opset; }

Value needing(Lowering& b, int needed_opset, std::string_view what, Value result) {
  require(can_use(b, needed_opset), "{} needs opset {}, and the model is to have opset {}", what, needed_opset,
          opset(b));
  Node* node = result.producer();
  node->version = std::max(node->version, needed_opset);
  return result;
}

Node& emit_node(Lowering& b, std::string_view type, const Values& inputs, const Types& outputs, Attributes attributes) {
  Values given = inputs;
  while (!given.empty() && !given.back()) given.pop_back();
  Node& node = b.emit_node(type, given, outputs, std::move(attributes));
  node.version = opset(b);
  needing(b, facts_of(type).since, type, node.output());
  return node;
}

Value emit(Lowering& b, std::string_view type, const Values& inputs, const Type& output, Attributes attributes) {
  return emit_node(b, type, inputs, {output}, std::move(attributes)).output();
}

DType working_dtype(const Lowering& b, std::string_view type, DType dtype) {
  const Facts facts = facts_of(type);
  const bool has_gap = b.options().has_gap(gap::kKernelTypes);
  const DTypes kernels = facts.kernels | (opset(b) >= facts.later_since ? facts.later_kernels : 0) |
                         (has_gap ? 0 : further_standard_dtypes(type, opset(b)));
  if ((kernels & dtypes(dtype)) != 0) return dtype;
  if (byte_size(dtype) < 8) {
    for (const DType wider : wider_dtypes(dtype)) {
      if ((kernels & dtypes(wider)) != 0) return wider;
    }
  }
  decline("{} has no {} for {} at opset {}", has_gap ? "ONNX Runtime" : "ONNX", type, dtype, opset(b));
}

Value stored_as(Lowering& b, Value x, const Encoding& encoding) {
  if (x.encoding() == encoding) return x;
  if (x.is_constant()) {
    return b.constant(x.constant().with_quantization({}).cast(encoding.dtype).with_quantization(encoding.quantization));
  }
  const Type type = x.type().with_encoding(encoding);
  if (x.dtype() == encoding.dtype) return emit(b, "Identity", {x}, type);
  const Value cast = emit(b, "Cast", {x}, type, {{"to", element_code(encoding.dtype)}});
  for (const DType dtype : {x.dtype(), encoding.dtype}) {
    needing(b, dtype == DType::bfloat16 ? 13 : is_computable(dtype) ? 1 : 21, to_string(dtype), cast);
  }
  return cast;
}

Value compute(Lowering& b, std::string_view type, const Values& data, const Type& output, Attributes attributes,
              const Values& others) {
  const DType dtype = working_dtype(b, type, data[0].dtype());
  const bool is_widened = dtype != data[0].dtype();
  Values inputs;
  for (const Value x : data) inputs.push_back(x && is_widened ? stored_as(b, x, {dtype}) : x);
  inputs.insert(inputs.end(), others.begin(), others.end());
  if (!is_widened || !facts_of(type).keeps_dtype) return emit(b, type, inputs, output, std::move(attributes));
  return stored_as(b, emit(b, type, inputs, output.with_dtype(dtype), std::move(attributes)), output.encoding());
}

Value compute_with_list(Lowering& b, std::string_view type, Value x, const Type& output, Attribute list,
                        int input_since, Attributes attributes) {
  if (opset(b) >= input_since) return compute(b, type, {x}, output, attributes, {b.ints(std::get<Ints>(list.value))});
  attributes.set(std::move(list));
  return compute(b, type, {x}, output, std::move(attributes));
}

const std::vector<LoweringPattern>& lowering_patterns() {
  static const LoweringPatterns all = [] {
    LoweringPatterns joined;
    for (const auto family : {attention_patterns, normalization_patterns, reduction_patterns, elementwise_patterns,
                              linear_patterns, movement_patterns, indexing_patterns, quantization_patterns,
                              block_patterns, window_patterns, sampling_patterns, control_patterns, random_patterns}) {
      for (const LoweringPattern& each : family()) joined.push_back(each);
    }
    return joined;
  }();
  return all;
}

}  // namespace opfit::onnx
