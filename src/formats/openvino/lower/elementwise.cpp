#include <cmath>

#include "formats/openvino/lower/division.h"
#include "formats/openvino/lower/patterns.h"

namespace opfit::openvino {
namespace {

constexpr std::pair<UnaryFn, Layer> kUnaryLayers[] = {
    {UnaryFn::abs, {"Abs"}},
    {UnaryFn::neg, {"Negative"}},
    {UnaryFn::sign, {"Sign"}},
    {UnaryFn::floor, {"Floor"}},
    {UnaryFn::ceil, {"Ceiling"}},
    {UnaryFn::sqrt, {"Sqrt"}},
    {UnaryFn::exp, {"Exp"}},
    {UnaryFn::log, {"Log"}},
    {UnaryFn::sin, {"Sin"}},
    {UnaryFn::cos, {"Cos"}},
    {UnaryFn::tan, {"Tan"}},
    {UnaryFn::asin, {"Asin"}},
    {UnaryFn::acos, {"Acos"}},
    {UnaryFn::atan, {"Atan"}},
    {UnaryFn::sinh, {"Sinh"}},
    {UnaryFn::cosh, {"Cosh"}},
    {UnaryFn::tanh, {"Tanh"}},
    {UnaryFn::asinh, {"Asinh", 4}},
    {UnaryFn::acosh, {"Acosh", 4}},
    {UnaryFn::atanh, {"Atanh", 4}},
    {UnaryFn::erf, {"Erf"}},
    {UnaryFn::sigmoid, {"Sigmoid"}},
    {UnaryFn::silu, {"Swish", 4}},
    {UnaryFn::softplus, {"SoftPlus", 4}},
    {UnaryFn::mish, {"Mish", 4}},
    {UnaryFn::gelu, {"Gelu", 2}},
    {UnaryFn::hard_swish, {"HSwish", 4}},
    {UnaryFn::is_nan, {"IsNaN", 10}},
    {UnaryFn::logical_not, {"LogicalNot"}},
    {UnaryFn::bit_not, {"BitwiseNot", 13}},
};

constexpr std::pair<BinaryFn, Layer> kBinaryLayers[] = {
    {BinaryFn::add, {"Add"}},
    {BinaryFn::sub, {"Subtract"}},
    {BinaryFn::mul, {"Multiply"}},
    {BinaryFn::pow, {"Power"}},
    {BinaryFn::min, {"Minimum"}},
    {BinaryFn::max, {"Maximum"}},
    {BinaryFn::squared_difference, {"SquaredDifference"}},
    {BinaryFn::equal, {"Equal"}},
    {BinaryFn::not_equal, {"NotEqual"}},
    {BinaryFn::less, {"Less"}},
    {BinaryFn::less_equal, {"LessEqual"}},
    {BinaryFn::logical_and, {"LogicalAnd"}},
    {BinaryFn::logical_or, {"LogicalOr"}},
    {BinaryFn::logical_xor, {"LogicalXor"}},
    {BinaryFn::bit_and, {"BitwiseAnd", 13}},
    {BinaryFn::bit_or, {"BitwiseOr", 13}},
    {BinaryFn::bit_xor, {"BitwiseXor", 13}},
    {BinaryFn::shift_left, {"BitwiseLeftShift", 15}},
    {BinaryFn::shift_right, {"BitwiseRightShift", 15}},
};

Outcome lower_unary(Lowering& b, const Unary& op, const Node& n) {
  const Value x = n.input(0);
  if (op.fn == UnaryFn::identity) return emit_convert(b, x, n.output().type());
  const Type& type = real_result(n);
  for (const auto& [fn, layer] : kUnaryLayers) {
    if (fn == op.fn) return emit(b, layer, {x}, type);
  }
  switch (op.fn) {
    case UnaryFn::round:
      return emit(b, {"Round", 5}, {x}, type, {{"mode", "half_to_even"}});
    case UnaryFn::rsqrt:
      return b.binary(BinaryFn::pow, x, -0.5);
    case UnaryFn::gelu_tanh:
      return emit(b, {"Gelu", 7}, {x}, type, {{"approximation_mode", "TANH"}});
    case UnaryFn::elu:
      return emit(b, {"Elu"}, {x}, type, {{"alpha", op.alpha}});
    case UnaryFn::leaky_relu:
      return emit(b, {"PReLU"}, {x, b.full({1}, op.alpha, x.dtype())}, type);
    case UnaryFn::hard_sigmoid:
      if (std::abs(op.alpha - 1.0F / 6) < 1e-7F && op.beta == 0.5F) return emit(b, {"HSigmoid", 5}, {x}, type);
      return b.clip(b.plus(b.times(x, op.alpha), op.beta), 0, 1);
    default:
      return refuse("OpenVINO IR has no op for {}", op.fn);
  }
}

Outcome lower_unary_otherwise(Lowering& b, const Unary& op, const Node& n) {
  const Value x = n.input(0);
  if (op.fn == UnaryFn::gelu) return emit(b, {"Gelu", 7}, {x}, real_result(n), {{"approximation_mode", "ERF"}});
  if (op.fn == UnaryFn::is_nan) return b.unary(UnaryFn::logical_not, b.equal(x, x));
  return Outcome::no_match();
}

Outcome lower_clip(Lowering& b, const Clip& op, const Node& n) {
  Value x = n.input(0);
  const Type& type = real_result(n);
  if (x.is_float() && op.low == 0 && op.high == kInfinity) return emit(b, {"ReLU"}, {x}, type);
  if (x.is_float() && std::isfinite(op.low) && std::isfinite(op.high) && op.low <= op.high) {
    return emit(b, {"Clamp"}, {x}, type, {{"min", op.low}, {"max", op.high}});
  }
  if (op.low != -kInfinity) x = b.maximum(x, op.low);
  return op.high == kInfinity ? x : b.minimum(x, op.high);
}

Outcome lower_binary(Lowering& b, const Binary& op, const Node& n) {
  const Type& type = real_result(n);
  const Value x = n.input(0);
  const Value y = n.input(1);
  for (const auto& [fn, layer] : kBinaryLayers) {
    if (fn == op.fn) return emit_broadcasting(b, layer, n.inputs, type);
  }
  if (is_division(op.fn)) return divide(b, op.fn, x, y, type);
  if (op.fn != BinaryFn::prelu) return refuse("OpenVINO IR has no op for {}", op.fn);
  // With dynamic shapes, the CPU device misreads a slope that is computed at run time.
  const bool is_safe = type.is_static() || known_values(y).has_value();
  if (is_safe && x.is_float() && x.shape() == type.shape) return emit(b, {"PReLU"}, n.inputs, type);
  return b.select(b.less(x, 0), b.times(x, y), x);
}

// OpenVINO's Select broadcasts the condition to the two values, but not the values to the condition.
Outcome lower_select(Lowering& b, const Select&, const Node& n) {
  const Type& type = n.output().type();
  Values inputs = n.inputs;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (inputs[1].dim(axis) == 1 && inputs[2].dim(axis) == 1 && type.dim(axis) != 1) {
      inputs[1] = b.broadcast_to(inputs[1], type.shape);
    }
  }
  return emit_broadcasting(b, {"Select"}, inputs, type);
}

Outcome lower_cast(Lowering& b, const Cast& op, const Node& n) {
  Value x = n.input(0);
  const Type& type = real_result(n);
  if (op.to == DType::boolean && x.dtype() != DType::boolean) return b.binary(BinaryFn::not_equal, x, 0);
  // Convert saturates, but the core Cast wraps around. So wrap first.
  if (is_integer(x.dtype()) && is_integer(op.to) && byte_size(op.to) < 4 &&
      (lowest(x.dtype()) < lowest(op.to) || highest(x.dtype()) > highest(op.to))) {
    const auto low = static_cast<double>(lowest(op.to));
    const Value shifted = b.minus(b.cast(x, DType::int32), low);
    x = b.plus(b.binary(BinaryFn::floor_mod, shifted, std::exp2(8 * byte_size(op.to))), low);
  }
  return emit_convert(b, x, type);
}

}  // namespace

LoweringPatterns elementwise_patterns() {
  return {lowering_pattern<Unary, lower_unary>(),   lowering_pattern<Unary, lower_unary_otherwise>(),
          lowering_pattern<Clip, lower_clip>(),     lowering_pattern<Binary, lower_binary>(),
          lowering_pattern<Select, lower_select>(), lowering_pattern<Cast, lower_cast>()};
}

}  // namespace opfit::openvino
