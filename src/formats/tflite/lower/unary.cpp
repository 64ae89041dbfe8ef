#include <array>

#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

struct UnaryKernel {
  UnaryFn fn;
  std::string_view op;
  DTypes dtypes;
};

constexpr std::array<UnaryKernel, 18> kKernels{{
    {UnaryFn::abs, "ABS", kFloat | kQInt8 | kQInt16},
    {UnaryFn::neg, "NEG", kNumbers},
    {UnaryFn::sign, "SIGN", kFloat},
    {UnaryFn::floor, "FLOOR", kFloat},
    {UnaryFn::ceil, "CEIL", kFloat},
    {UnaryFn::round, "ROUND", kFloat},
    {UnaryFn::sqrt, "SQRT", kFloat | kQInt8},
    {UnaryFn::rsqrt, "RSQRT", kFloat | kQInt8 | kQInt16},
    {UnaryFn::exp, "EXP", kFloat | kQInt8 | kQInt16},
    {UnaryFn::log, "LOG", kFloat | kQInt8},
    {UnaryFn::sin, "SIN", kFloat},
    {UnaryFn::cos, "COS", kFloat},
    {UnaryFn::gelu, "GELU", kFloat | kQBytes},
    {UnaryFn::gelu_tanh, "GELU", kFloat | kQBytes},
    {UnaryFn::hard_swish, "HARD_SWISH", kFloat | kQBytes},
    {UnaryFn::elu, "ELU", kFloat | kQInt8},
    {UnaryFn::leaky_relu, "LEAKY_RELU", kFloat | kQuantized},
    {UnaryFn::logical_not, "LOGICAL_NOT", kBool},
}};

Attributes options_of(const Unary& op) {
  if (op.fn == UnaryFn::leaky_relu) return {{"alpha", static_cast<double>(op.alpha)}};
  if (op.fn == UnaryFn::gelu_tanh) return {{"approximate", 1}};
  return {};
}

// A 16-bit RSQRT draws straight lines between inputs that are 128 steps apart. The first line is far off, unless the
// result has saturated there.
bool suits_root_table(Value x, Value result) {
  const double largest = 32767.0 * result.quantization().scale();
  return largest * largest * 128 * x.quantization().scale() < 1.01;
}

Outcome lower_to_kernel(Lowering& b, const UnaryKernel& kernel, const Unary& op, const Node& n) {
  const Value x = n.input(0);
  expect_one_dtype(kernel.op, n, kernel.dtypes);
  if (op.fn == UnaryFn::elu && op.alpha != 1) return refuse("alpha is {}; ELU has only 1", op.alpha);
  if (op.fn == UnaryFn::hard_swish && x.is_quantized() &&
      x.quantization().scale() >= 128 * n.output().quantization().scale()) {
    return refuse("the output's scale is too fine; HARD_SWISH needs more than 1/128 of the input's");
  }
  if (op.fn == UnaryFn::rsqrt && x.dtype() == DType::int16 && !suits_root_table(x, n.output())) {
    return refuse("the result's range needs inputs too near zero for the table of a 16-bit RSQRT");
  }
  return b.emit(kernel.op, {x}, n.output().type(), options_of(op));
}

Outcome lower_squashing(Lowering& b, const Unary& op, const Node& n, Rescale rescale) {
  const bool is_tanh = op.fn == UnaryFn::tanh;
  const std::string_view name = is_tanh ? "TANH" : "LOGISTIC";
  expect_one_dtype(name, n, kFloat | kQuantized);
  return emit_with_fixed_range(b, name, n.input(0), n.output().type(), is_tanh ? -1 : 0, 1, rescale);
}

Outcome lower_silu(Lowering& b, const Node& n) {
  const Value x = n.input(0);
  expect_one_dtype("LOGISTIC", n, kFloat | kQuantized);
  const Value gate = b.unary(UnaryFn::sigmoid, x, x.is_quantized() ? fixed_encoding(x.dtype(), 0, 1) : Encoding{});
  return b.binary(BinaryFn::mul, x, gate, n.result_encoding());
}

Outcome lower_unary(Lowering& b, const Unary& op, const Node& n) {
  const Value x = n.input(0);
  if (is_among(x.type(), kInt32 | kInt64)) {
    if (op.fn == UnaryFn::abs) return b.maximum(x, b.unary(UnaryFn::neg, x));
    if (op.fn == UnaryFn::sign) return b.clip(x, -1, 1);
    if (op.fn == UnaryFn::bit_not) return b.minus(-1.0, x);
  }
  switch (op.fn) {
    case UnaryFn::identity:
      return x.encoding() == n.output().encoding() ? emit_copy(b, x) : b.convert(x, n.output().encoding());
    case UnaryFn::sigmoid:
    case UnaryFn::tanh:
      return lower_squashing(b, op, n, Rescale::if_fine_enough);
    case UnaryFn::silu:
      return lower_silu(b, n);
    case UnaryFn::is_nan:
      expect_dtype("NOT_EQUAL", x.type(), kFloat);
      return b.emit("NOT_EQUAL", {x, x}, n.output().type());
    default:
      break;
  }
  for (const UnaryKernel& kernel : kKernels) {
    if (kernel.fn == op.fn) return lower_to_kernel(b, kernel, op, n);
  }
  return refuse("TFLite has no op for {}", op.fn);
}

Outcome lower_quantized_neg(Lowering& b, const Unary& op, const Node& n) {
  if (op.fn != UnaryFn::neg || !is_among(n.input(0).type(), kQuantized)) return Outcome::no_match();
  return b.binary(BinaryFn::mul, n.input(0), -1.0, n.result_encoding());
}

Outcome lower_coarse_squashing(Lowering& b, const Unary& op, const Node& n) {
  if (!n.output().is_quantized() || (op.fn != UnaryFn::sigmoid && op.fn != UnaryFn::tanh)) return Outcome::no_match();
  return lower_squashing(b, op, n, Rescale::always);
}

Outcome lower_cast(Lowering& b, const Cast& op, const Node& n) {
  const Value x = n.input(0);
  if (x.dtype() == DType::uint64 || op.to == DType::uint64)
    return refuse("the type is uint64, which CAST does not take");
  if ((is_half(x.dtype()) && op.to != DType::float32) || (is_half(op.to) && x.dtype() != DType::float32)) {
    const Value single = b.emit("CAST", {x}, x.type().with_dtype(DType::float32));
    return b.emit("CAST", {single}, n.output().type());
  }
  return b.emit("CAST", {x}, n.output().type());
}

}  // namespace

LoweringPatterns unary_patterns() {
  return {lowering_pattern<Unary, lower_unary>(), lowering_pattern<Unary, lower_quantized_neg>(),
          lowering_pattern<Cast, lower_cast>()};
}

LoweringPatterns coarse_unary_patterns() { return {lowering_pattern<Unary, lower_coarse_squashing>()}; }

}  // namespace opfit::tflite::patterns
