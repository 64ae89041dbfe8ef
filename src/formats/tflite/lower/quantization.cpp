#include "formats/common/lowering_helpers.h"
#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

Outcome lower_quantize(Lowering& b, const Quantize& op, const Node& n) {
  const Value x = n.input(0);
  const Type& result = n.output().type();
  if (x.is_quantized()) {
    const bool direct = is_among(x.type(), kQuantized) && is_among(result, kQuantized) &&
                        !(x.dtype() == DType::int16 && result.dtype == DType::uint8);
    if (direct) return b.emit("QUANTIZE", {x}, result);
    const Value real = b.add_verbatim(Dequantize{}, {x}).front();
    return b.add_verbatim(op, {real});
  }
  if (is_among(result, kQuantized)) return b.emit("QUANTIZE", {x}, result);

  // Quantize with arithmetic: delegates take only per-tensor activations, and QUANTIZE has no wider dtypes.
  const Quantization& quantization = result.quantization;
  const Value steps = b.unary(UnaryFn::round, b.divide(x, scales_of(b, quantization, x.rank())));
  const auto greatest = static_cast<double>(highest(result.dtype));
  const double highest_float = byte_size(result.dtype) < 4 ? greatest : (greatest + 1) * (1 - 0x1p-24);
  const Value stored = b.clip(b.plus(steps, zero_points_of(b, quantization, x.rank())),
                              static_cast<double>(lowest(result.dtype)), highest_float);
  return b.emit("CAST", {stored}, result);
}

Outcome lower_dequantize(Lowering& b, const Dequantize&, const Node& n) {
  const Value x = n.input(0);
  const Type& result = n.output().type();
  if (is_among(x.type(), kQuantized)) return b.emit("DEQUANTIZE", {x}, result);
  if (x.is_constant()) {
    if (byte_size(x.dtype()) > 1) return b.constant(x.constant().real(), x.name());
    if (x.dtype() == DType::int8) return b.emit("DEQUANTIZE", {x}, result);
    const Tensor shifted = x.constant().converted(shifted_to(DType::int8, x.encoding()));
    return b.emit("DEQUANTIZE", {b.constant(shifted, x.name())}, result);
  }
  const Value steps = b.minus(b.emit("CAST", {x}, result), zero_points_of(b, x.quantization(), x.rank()));
  return b.times(steps, scales_of(b, x.quantization(), x.rank()));
}

// Emits a placeholder. A Reinterpret is nearly always at an input or output, where `finish` moves the quantization into
// the port and removes the node.
Outcome lower_reinterpret(Lowering& b, const Reinterpret&, const Node& n) {
  return b.emit("RESHAPE", {n.input(0)}, n.output().type(), {{kReinterprets, 1}});
}

}  // namespace

LoweringPatterns quantization_patterns() {
  return {lowering_pattern<Quantize, lower_quantize>(), lowering_pattern<Dequantize, lower_dequantize>(),
          lowering_pattern<Reinterpret, lower_reinterpret>()};
}

}  // namespace opfit::tflite::patterns
