#include "target/facts.h"

#include <algorithm>
#include <cmath>

#include "formats/onnx/fields.h"
#include "formats/onnx/onnx.h"
#include "formats/openvino/openvino.h"
#include "formats/tflite/lower/tidy.h"
#include "formats/tflite/tflite.h"
#include "support/words.h"
#include "target/geometry.h"
#include "target/lineage.h"

namespace opfit {
namespace {

Data truth(bool value) { return {int64_t{value ? 1 : 0}}; }

Data known(const Shape& sizes) {
  if (!is_known(sizes)) return {};
  const Ints numbers = to_ints(sizes);
  return {numbers.begin(), numbers.end()};
}

// Counted from the last axis, as in NHWC; an axis that the tensor lacks has size 1.
Data size_from_end(Value x, int place) {
  if (!x.type().ranked) return {};
  return known({place < x.rank() ? x.dim(-1 - place) : 1});
}

Data batch_of(Value x) {
  if (!x.type().ranked) return {};
  return known({product({x.shape().begin(), x.shape().end() - std::min(x.rank(), 3)})});
}

// A dynamic first size counts as 1, as compilers take it.
Data elements_of(Value x) {
  if (!x.type().ranked) return {};
  const bool skips_first = x.rank() > 1 && !x.dim(0).is_known();
  return known({product({x.shape().begin() + (skips_first ? 1 : 0), x.shape().end()})});
}

Data is_all_zero(Value x) {
  return truth(x.is_constant() && is_computable(x.dtype()) && x.constant().uniform() == 0.0);
}

Data version_of(const Node& n) {
  const int version = n.version == 0 && n.dialect == tflite::kDialect ? tflite::patterns::lowest_version(n) : n.version;
  return version == 0 ? Data{} : Data{int64_t{version}};
}

// What a layer was rewritten into does not go by its name.
Data name_as_read(const Node& n) {
  const bool is_own = !n.sources.empty() && n.sources[0]->op == n.type && !n.sources[0]->name.empty();
  return is_own ? Data{n.sources[0]->name} : Data{};
}

Data input_count(const Node& n) {
  return {int64_t{std::count_if(n.inputs.begin(), n.inputs.end(), [](Value x) { return static_cast<bool>(x); })}};
}

Data domain_of(const Node& n) {
  if (!n.domain.empty()) return {n.domain};
  return n.dialect == onnx::kDialect ? Data{std::string("ai.onnx")} : Data{};
}

Data is_broadcasting(const Node& n) {
  const auto differs = [&](Value x) { return x && x.shape() != n.output().shape(); };
  return truth(!n.outputs.empty() && n.outputs[0] && std::any_of(n.inputs.begin(), n.inputs.end(), differs));
}

Data rank_of(Value x) {
  const Type& type = stored_values(x) ? stored_values(x)->type() : x.type();
  return type.ranked ? Data{int64_t{type.rank()}} : Data{};
}

Data dynamic_axes(Value x) {
  Data axes;
  for (int64_t axis = 0; axis < std::ssize(x.shape()); ++axis) {
    if (!x.shape()[axis].is_known()) axes.emplace_back(axis);
  }
  return axes;
}

struct Operands {
  Dialect dialect;
  std::string_view ops;
  std::string_view names;
};

constexpr Operands kOperands[] = {
    {tflite::kDialect, "CONV_2D, DEPTHWISE_CONV_2D, CONV_3D, FULLY_CONNECTED", "input, filter, bias"},
    {tflite::kDialect, "TRANSPOSE_CONV", "output_shape, filter, input, bias"},
    {tflite::kDialect, "STRIDED_SLICE", "input, begin, end, strides"},
    {tflite::kDialect, "SLICE", "input, begin, size"},
    {tflite::kDialect, "PAD, PADV2, MIRROR_PAD", "input, paddings, constant_values"},
    {tflite::kDialect, "MEAN, SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, REDUCE_ANY, REDUCE_ALL", "input, axes"},
    {tflite::kDialect, "ARG_MAX, ARG_MIN, EXPAND_DIMS, REVERSE_V2, CUMSUM", "input, axis"},
    {tflite::kDialect, "SPLIT", "axis, input"},
    {tflite::kDialect, "SPLIT_V", "input, size_splits, axis"},
    {tflite::kDialect, "TRANSPOSE", "input, perm"},
    {tflite::kDialect, "RESHAPE, BROADCAST_TO", "input, shape"},
    {tflite::kDialect, "RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR", "input, size"},
    {tflite::kDialect, "TILE", "input, multiples"},
    {tflite::kDialect, "PRELU", "input, alpha"},
    {tflite::kDialect, "GATHER, GATHER_ND", "input, indices"},
    {onnx::kDialect, "Conv, ConvTranspose, Gemm", "input, filter, bias"},
    {onnx::kDialect, "Slice", "input, starts, ends, axes, steps"},
    // Attributes in early opsets, and inputs in later ones.
    {onnx::kDialect,
     "ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, "
     "ReduceSumSquare, Squeeze, Unsqueeze",
     "input, axes"},
    {onnx::kDialect, "Pad", "input, pads, value"},
    {onnx::kDialect, "Clip", "input, min, max"},
    {onnx::kDialect, "Split", "input, split"},
    {onnx::kDialect, "TopK", "input, k"},
    {onnx::kDialect, "Reshape", "input, shape"},
    {onnx::kDialect, "Resize", "input, roi, scales, sizes"},
    {openvino::kDialect, "Convolution, GroupConvolution, ConvolutionBackpropData", "input, filter"},
    {openvino::kDialect, "MVN, NormalizeL2, ReduceMean, ReduceSum, ReduceMax, ReduceMin", "input, axes"},
    {openvino::kDialect, "StridedSlice", "input, begin, end, strides"},
};

}  // namespace

const std::vector<Fact<const Node&>>& layer_facts() {
  static const auto facts = with_geometry(std::vector<Fact<const Node&>>{
      {"version", FactForm::single, version_of},
      {"layer_name", FactForm::single, name_as_read},
      {"input_count", FactForm::single, input_count},
      {"domain", FactForm::single, domain_of},
      {"broadcasting", FactForm::flag, is_broadcasting},
      {"out_of_order", FactForm::flag, [](const Node& n) { return truth(n.attributes.has(onnx::kOutOfOrder)); }},
  });
  return facts;
}

const std::vector<Fact<Value>>& tensor_facts() {
  using enum FactForm;
  static const auto facts = with_geometry(std::vector<Fact<Value>>{
      {"type", single, [](Value x) { return x.dtype() == DType::unknown ? Data{} : Data{to_string(x.dtype())}; }},
      {"rank", single, rank_of},
      {"shape", list, [](Value x) { return known(x.shape()); }},
      {"elements", single, elements_of},
      {"batch", single, batch_of},
      {"height", single, [](Value x) { return size_from_end(x, 2); }},
      {"width", single, [](Value x) { return size_from_end(x, 1); }},
      {"depth", single, [](Value x) { return size_from_end(x, 0); }},
      {"scale", list, [](Value x) { return Data(x.quantization().scales.begin(), x.quantization().scales.end()); }},
      {"zero_point", list, [](Value x) { return known(to_shape(x.quantization().zero_points)); }},
      {"static", flag, [](Value x) { return truth(is_known(x.shape())); }},
      {"constant", flag, [](Value x) { return truth(stored_values(x) != nullptr); }},
      {"dynamic_axes", list, dynamic_axes},
      {"from_dynamic_input", flag, [](Value x) { return truth(comes_from_dynamic_input(x)); }},
      {"made_by", single, maker_of},
      {"used_by", list, users_of},
      {"computed_by", list, ancestors_of},
      {"all_zero", flag, is_all_zero},
      {"quantized", flag, [](Value x) { return truth(x.is_quantized()); }},
      {"per_axis", flag, [](Value x) { return truth(x.quantization().is_per_axis()); }},
  });
  return facts;
}

Strings layer_fact_names(Dialect dialect) {
  static const Strings only_tflite = split_list(
      "padded, window_area, output_surplus, resize_h, resize_w, moved_axes, fan_in, weight_sum, around_a_convolution");
  Strings names;
  for (const auto& fact : layer_facts()) {
    if (dialect == tflite::kDialect || std::ranges::count(only_tflite, fact.name) == 0) names.emplace_back(fact.name);
  }
  return names;
}

Strings operand_names(Dialect dialect, std::string_view op) {
  for (const Operands& entry : kOperands) {
    if (entry.dialect != dialect || entry.ops.find(op) == std::string_view::npos) continue;
    const Strings ops = split_list(entry.ops);
    if (std::find(ops.begin(), ops.end(), op) != ops.end()) return split_list(entry.names);
  }
  return {};
}

}  // namespace opfit
