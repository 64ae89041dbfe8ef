#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

// TFLite's name for a Clip with these bounds, both as an op and as a fused activation. Null if it has none.
const char* activation_name(const Clip& op) {
  if (op.low == 0 && op.high == kInfinity) return "RELU";
  if (op.low == 0 && op.high == 6) return "RELU6";
  if (op.low == -1 && op.high == 1) return "RELU_N1_TO_1";
  return nullptr;
}

Outcome lower_fused(Lowering& b, const Clip& op, const Node& n) {
  const Value x = n.input(0);
  const char* activation = activation_name(op);
  const Node* producer = x.producer();
  if (!activation || !producer || x.only_user() != &n) return Outcome::no_match();
  if (!is_among(x.type(), kFloat | kQuantized) || x.encoding() != n.output().encoding()) return Outcome::no_match();

  Outcome fused = attempt([&] {
    if (const auto* conv = producer->as<Conv>()) return build_conv(b, *conv, *producer, activation);
    if (const auto* pool = producer->as<Pool>()) return build_pool(b, *pool, *producer, activation);
    if (const auto* matmul = producer->as<MatMul>()) return build_fully_connected(b, *matmul, *producer, activation);
    if (const auto* binary = producer->as<Binary>()) return build_arithmetic(b, *binary, *producer, activation);
    return Outcome::no_match();
  });
  return fused ? fused : Outcome::no_match();  // lowering the producer will report any refusal
}

Outcome lower_activation(Lowering& b, const Clip& op, const Node& n) {
  const char* name = activation_name(op);
  if (!name || !is_among(n.input(0).type(), kFloat | kQuantized)) return Outcome::no_match();
  expect_one_dtype(name, n, kFloat | (op.low == 0 ? kQuantized : kQBytes));
  return b.emit(name, {n.input(0)}, n.output().type());
}

// The least and the greatest real value that `x` can hold.
std::pair<double, double> representable_range(Value x) {
  if (x.is_float()) return {-kInfinity, kInfinity};
  const double scale = x.is_quantized() ? x.quantization().scale() : 1;
  const auto zero_point = static_cast<double>(x.is_quantized() ? x.quantization().zero_point() : 0);
  return {scale * (static_cast<double>(lowest(x.dtype())) - zero_point),
          scale * (static_cast<double>(highest(x.dtype())) - zero_point)};
}

// Lowers a Clip to MAXIMUM and MINIMUM. Requantizing is monotonic, so it can be done first.
Outcome lower_as_bounds(Lowering& b, const Clip& op, const Node& n) {
  expect_one_dtype("MAXIMUM", n, kNumbers | kQuantized);
  Value x = b.convert(n.input(0), n.output().encoding());
  const auto [least, greatest] = representable_range(x);
  const auto bound = [&](std::string_view name, double limit) {
    const Tensor value = x.is_quantized() ? Tensor::scalar(DType::float32, limit).converted(x.encoding())
                                          : Tensor::scalar(x.dtype(), limit);
    x = b.emit(name, {x, b.constant(value)}, x.type());
  };
  if (op.low > least) bound("MAXIMUM", op.low);
  if (op.high < greatest) bound("MINIMUM", op.high);
  return x;
}

}  // namespace

LoweringPatterns clip_patterns() {
  return {lowering_pattern<Clip, lower_fused>(), lowering_pattern<Clip, lower_activation>(),
          lowering_pattern<Clip, lower_as_bounds>()};
}

}  // namespace opfit::tflite::patterns
