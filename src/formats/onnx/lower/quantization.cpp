#include <algorithm>

#include "formats/common/lowering_helpers.h"
#include "formats/onnx/elements.h"
#include "formats/onnx/gaps.h"
#include "formats/onnx/lower/dynamic.h"

namespace opfit::onnx {
namespace {

Value scale_input(Builder& b, const Quantization& q) {
  const Tensor scales = Tensor::of_floats(q.scales);
  return b.constant(q.is_per_axis() ? scales : scales.reshaped({}));
}

Value zero_point_input(Builder& b, const Quantization& q, DType dtype) {
  const Tensor zero_points = Tensor::of_ints(q.zero_points, dtype);
  return b.constant(q.is_per_axis() ? zero_points : zero_points.reshaped({}));
}

// The opset from which QuantizeLinear and DequantizeLinear take an encoding; nothing if they never do.
std::optional<int> first_opset_for(const Encoding& encoding) {
  const int for_axis = encoding.quantization.is_per_axis() ? 13 : 10;
  if (encoding.dtype == DType::int8 || encoding.dtype == DType::uint8) return for_axis;
  if (encoding.dtype == DType::int32 && !has_zero_points(encoding.quantization)) return for_axis;
  return byte_size(encoding.dtype) <= 2 ? std::optional(21) : std::nullopt;
}

Value linear(Lowering& b, std::string_view type, Value x, const Encoding& encoding, const Type& output) {
  const Quantization& q = encoding.quantization;
  const Value result = emit(b, type, {x, scale_input(b, q), zero_point_input(b, q, encoding.dtype)}, output,
                            q.is_per_axis() ? Attributes{{"axis", q.axis}} : Attributes{});
  return needing(b, first_opset_for(encoding).value_or(0), type, result);
}

Value quantize(Lowering& b, Value x, const Encoding& to, const Type& output) {
  x = b.dequantize(x);
  const std::optional<int> first = first_opset_for(to);
  if (first && can_use(b, *first) && to.dtype != DType::int32) return linear(b, "QuantizeLinear", x, to, output);

  const Quantization& q = to.quantization;
  const DType dtype = byte_size(to.dtype) > 2 ? DType::float64 : DType::float32;
  Value steps = b.cast(b.unary(UnaryFn::round, b.divide(x, scales_of(b, q, x.rank()))), dtype);
  if (has_zero_points(q)) steps = b.plus(steps, zero_points_of(b, q, x.rank(), dtype));
  steps = b.clip(steps, static_cast<double>(lowest(to.dtype)), static_cast<double>(highest(to.dtype)));
  return stored_as(b, steps, output.encoding());
}

Outcome lower_quantize(Lowering& b, const Quantize& op, const Node& n) {
  return quantize(b, n.input(0), op.to, n.output().type());
}

// A 64-bit bias, as 16-bit models have, nearly always fits the 32 bits that DequantizeLinear takes.
Value narrowed_if_exact(Builder& b, Value x) {
  if (!x.is_constant() || x.dtype() != DType::int64) return x;
  const Tensor narrow = x.constant().with_quantization({}).cast(DType::int32);
  return narrow.ints() == x.constant().ints() ? b.constant(narrow.with_quantization(x.quantization()), x.name()) : x;
}

Outcome lower_dequantize(Lowering& b, const Dequantize& /*op*/, const Node& n) {
  Value x = narrowed_if_exact(b, n.input(0));
  const Encoding encoding = x.encoding();
  if (x.made_by<Reinterpret>()) x = x.producer()->input(0);
  const std::optional<int> first = first_opset_for(encoding);
  const Quantization& q = encoding.quantization;
  // A scale of 1 marks the weights of an integer product, which must be exact. Those get a Cast, because ONNX Runtime
  // would quantize whatever is multiplied by the output of a DequantizeLinear.
  const bool is_unscaled = b.options().has_gap(gap::kUnscaledDequantize) && x.is_constant() &&
                           byte_size(x.dtype()) == 1 && std::ranges::count(q.scales, 1.0F) == std::ssize(q.scales);
  if (first && can_use(b, *first) && !is_unscaled) return linear(b, "DequantizeLinear", x, encoding, n.output().type());

  // The Cast is emitted even for a constant, so that weights stay small.
  if (!is_computable(x.dtype())) x = stored_as(b, x, {DType::int8});
  Value steps = emit(b, "Cast", {x}, n.output().type(), {{"to", element_code(DType::float32)}});
  if (has_zero_points(q)) steps = b.minus(steps, zero_points_of(b, q, x.rank()));
  return is_unscaled ? steps : b.times(steps, scales_of(b, q, x.rank()));
}

Outcome lower_reinterpret(Lowering& b, const Reinterpret& /*op*/, const Node& n) {
  const Value x = n.input(0);
  if (const auto* op = made_only_for_user<Quantize>(x))
    return quantize(b, x.producer()->input(0), op->to, n.output().type());
  return stored_as(b, x, n.output().encoding());
}

}  // namespace

Value integer_product(Lowering& b, std::string_view type, Value x, Value weights, int weight_axis, const Type& output,
                      int output_axis, Attributes attributes) {
  if (x.dtype() != DType::float32 || !weights.made_by<Dequantize>() || opset(b) < 11) return {};
  Value stored = weights.producer()->input(0);
  Quantization q = stored.quantization();
  if (!stored.is_constant() || (stored.dtype() != DType::int8 && stored.dtype() != DType::uint8) ||
      (q.is_per_axis() && q.axis != weight_axis) ||
      std::ranges::count(q.zero_points, q.zero_points[0]) != std::ssize(q.zero_points)) {
    return {};
  }
  if (type == "ConvInteger" && stored.dtype() == DType::int8 && b.options().has_gap(gap::kSignedConvInteger)) {
    for (int64_t& zero_point : q.zero_points) zero_point += 128;
    stored = b.constant(stored.constant().converted({DType::uint8, q}), stored.name());
  }

  const Node& input = emit_node(b, "DynamicQuantizeLinear", {x},
                                {x.type().with_dtype(DType::uint8), Type{DType::float32}, Type{DType::uint8}});
  const Value zero_point = b.scalar(static_cast<double>(q.zero_points[0]), stored.dtype());
  const Value sums = emit(b, type, {input.output(0), stored, input.output(2), zero_point},
                          output.with_dtype(DType::int32), std::move(attributes));
  Value scales = scale_input(b, q);
  if (q.is_per_axis())
    scales = output_axis == output.rank() - 1 ? scales : b.along_axis(scales, output_axis, output.rank());
  const Value factor = emit(b, "Mul", {input.output(1), scales}, scales.type());
  return emit(b, "Mul", {stored_as(b, sums, {DType::float32}), factor}, output);
}

LoweringPatterns quantization_patterns() {
  return {lowering_pattern<Quantize, lower_quantize>(), lowering_pattern<Dequantize, lower_dequantize>(),
          lowering_pattern<Reinterpret, lower_reinterpret>()};
}

}  // namespace opfit::onnx
