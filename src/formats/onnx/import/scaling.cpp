#include "formats/onnx/import/scaling.h"

#include <algorithm>
#include <cmath>

#include "formats/common/block_weights.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

// Core ops take no 4-bit dtypes, so such constants become 8-bit.
Value as_computable(Builder& b, Value x) {
  if (!x || is_computable(x.dtype())) return x;
  require(x.is_constant() && is_four_bit(x.dtype()),
          "the stored type is {}; allowed are integers of 8 bits or more, and constants of 4", x.dtype());
  return b.constant(x.constant().widened(), x.name());
}

std::optional<Quantization> fixed_quantization(const Scaling& scaling, const Type& type) {
  if (scaling.block != 0 || scaling.scale.rank() > 1 || !scaling.scale.is_constant()) return std::nullopt;
  if (scaling.zero_point && !scaling.zero_point.is_constant()) return std::nullopt;
  std::vector<float> scales = scaling.scale.constant().floats();
  if (!std::all_of(scales.begin(), scales.end(), [](float scale) { return scale > 0 && std::isfinite(scale); })) {
    return std::nullopt;
  }
  Ints zero_points = scaling.zero_point ? scaling.zero_point.constant().ints() : Ints{0};
  if (zero_points.size() == 1) zero_points = Ints(scales.size(), zero_points[0]);
  if (scales.size() == 1) scales = std::vector<float>(zero_points.size(), scales[0]);
  require(!scales.empty() && scales.size() == zero_points.size(), "it has {} scales and {} zero points", scales.size(),
          zero_points.size());
  if (scales.size() == 1) return Quantization::per_tensor(scales[0], zero_points[0]);
  const int axis = resolve_axis(scaling.axis, type.rank());
  require(may_equal(type.dim(axis), std::ssize(scales)), "it has {} scales for axis {} of {}", scales.size(), axis,
          type);
  if (!type.dim(axis).is_known()) return std::nullopt;
  return Quantization::per_axis(std::move(scales), std::move(zero_points), axis);
}

// A scale or zero point in a shape that broadcasts against `x`.
Value spread(Builder& b, Value parameter, const Scaling& scaling, Value x) {
  if (parameter.type().count() == 1) return b.reshape(parameter, {});
  const int axis = resolve_axis(scaling.axis, x.rank());
  if (scaling.block == 0) return parameter.rank() == 1 ? b.along_axis(parameter, axis, x.rank()) : parameter;
  return b.gather(parameter, b.divide(b.iota(x.dim(axis)), b.dim(scaling.block)), axis);
}

// Dequantizes constant weights that are quantized in blocks. Null for anything else.
Value block_weights(Builder& b, Value x, const Scaling& scaling) {
  const Value zero_point = scaling.zero_point;
  if (scaling.block == 0 || !x.is_constant() || !scaling.scale.is_constant()) return {};
  if (zero_point && !zero_point.is_constant()) return {};
  if (!is_integer(x.dtype()) || byte_size(x.dtype()) != 1 || x.type().count() == 0) return {};
  if (scaling.scale.rank() != x.rank()) return {};
  const Tensor& scales = scaling.scale.constant();
  return dequantized_blocks(
      b, {x.constant(), scales, zero_point ? zero_point.constant() : Tensor::zeros(DType::uint8, scales.shape()),
          resolve_axis(scaling.axis, x.rank()), scaling.block});
}

}  // namespace

// Block scales may be negative or zero, which a quantized type does not allow, so they are applied with a Mul.
Value dequantized_rows(Builder& b, Value stored, Value scales, Value zero_points) {
  Shape shape = stored.shape();
  shape.back() = 1;
  const auto column = [&](Value list) {
    return b.reshape(b.cast(list, DType::float32), list.rank() == 0 ? Shape{} : shape);
  };
  const Value steps = dequantized(b, stored, {b.scalar(1), Value()});
  return b.times(zero_points ? b.minus(steps, column(zero_points)) : steps, column(scales));
}

Value dequantized(Builder& b, Value stored, const Scaling& given) {
  if (const Value weights = block_weights(b, stored, given)) return weights;
  const Value x = as_computable(b, stored);
  Scaling scaling = given;
  scaling.zero_point = as_computable(b, given.zero_point);
  require(is_integer(x.dtype()), "the stored type is {}; it must be an integer", x.dtype());
  if (const std::optional<Quantization> fixed = fixed_quantization(scaling, x.type())) {
    return b.dequantize(b.add(Reinterpret{*fixed}, x));
  }
  const auto operand = [&](Value parameter) { return spread(b, b.cast(parameter, DType::float32), scaling, x); };
  const Value real = x.is_constant() && byte_size(x.dtype()) == 1 ? dequantized(b, x, {b.scalar(1), Value()})
                                                                  : b.cast(x, DType::float32);
  return b.times(scaling.zero_point ? b.minus(real, operand(scaling.zero_point)) : real, operand(scaling.scale));
}

Value quantized(Builder& b, Value real, const Scaling& scaling, DType dtype) {
  require(is_computable(dtype) && is_integer(dtype), "the stored type is {}; allowed are integers of 8 bits or more",
          dtype);
  const Value x = b.cast(real, DType::float32);
  if (const std::optional<Quantization> fixed = fixed_quantization(scaling, x.type())) {
    return b.add(Reinterpret{}, b.add(Quantize{{dtype, *fixed}}, x));
  }
  const auto operand = [&](Value parameter) { return spread(b, b.cast(parameter, DType::float32), scaling, x); };
  Value steps = b.unary(UnaryFn::round, b.divide(x, operand(scaling.scale)));
  if (scaling.zero_point) steps = b.plus(steps, operand(scaling.zero_point));
  return b.cast(b.clip(steps, static_cast<double>(lowest(dtype)), static_cast<double>(highest(dtype))), dtype);
}

}  // namespace opfit::onnx::importing
