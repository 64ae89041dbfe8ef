#include <cmath>
#include <numbers>

#include "formats/onnx/gaps.h"
#include "formats/onnx/lower/emit.h"

namespace opfit::onnx {
namespace {

const char* plain_name(UnaryFn fn) {
  switch (fn) {
    case UnaryFn::abs:
      return "Abs";
    case UnaryFn::neg:
      return "Neg";
    case UnaryFn::sign:
      return "Sign";
    case UnaryFn::floor:
      return "Floor";
    case UnaryFn::ceil:
      return "Ceil";
    case UnaryFn::round:
      return "Round";
    case UnaryFn::sqrt:
      return "Sqrt";
    case UnaryFn::exp:
      return "Exp";
    case UnaryFn::log:
      return "Log";
    case UnaryFn::sin:
      return "Sin";
    case UnaryFn::cos:
      return "Cos";
    case UnaryFn::tan:
      return "Tan";
    case UnaryFn::asin:
      return "Asin";
    case UnaryFn::acos:
      return "Acos";
    case UnaryFn::atan:
      return "Atan";
    case UnaryFn::sinh:
      return "Sinh";
    case UnaryFn::cosh:
      return "Cosh";
    case UnaryFn::tanh:
      return "Tanh";
    case UnaryFn::asinh:
      return "Asinh";
    case UnaryFn::acosh:
      return "Acosh";
    case UnaryFn::atanh:
      return "Atanh";
    case UnaryFn::erf:
      return "Erf";
    case UnaryFn::sigmoid:
      return "Sigmoid";
    case UnaryFn::softplus:
      return "Softplus";
    case UnaryFn::is_nan:
      return "IsNaN";
    case UnaryFn::logical_not:
      return "Not";
    default:
      return nullptr;
  }
}

// Activations that older opsets lack are decomposed the way frameworks export them, since runtimes fuse those patterns.
// The nodes are emitted together, so that a target which takes Erf only inside GELU sees the whole pattern.
Value gelu_written_out(Lowering& b, Value x) {
  const auto apply = [&](std::string_view type, const Values& inputs) { return compute(b, type, inputs, x.type()); };
  const Value curve = apply("Erf", {apply("Div", {x, b.like(x, std::numbers::sqrt2)})});
  return apply("Mul", {apply("Mul", {x, apply("Add", {curve, b.like(x, 1)})}), b.like(x, 0.5)});
}

Value gelu_tanh_written_out(Builder& b, Value x) {
  const Value cubic = b.plus(x, b.times(b.binary(BinaryFn::pow, x, 3), 0.044715));
  const Value curve = b.unary(UnaryFn::tanh, b.times(cubic, std::sqrt(2 / std::numbers::pi)));
  return b.times(b.times(x, b.plus(curve, 1)), 0.5);
}

// Where no opset was asked for, this raises the model's.
Outcome lower_gelu(Lowering& b, const Unary& op, const Node& n) {
  if ((op.fn != UnaryFn::gelu && op.fn != UnaryFn::gelu_tanh) || !can_use(b, 20)) return Outcome::no_match();
  return compute(b, "Gelu", n.inputs, n.output().type(), {{"approximate", op.fn == UnaryFn::gelu ? "none" : "tanh"}});
}

Outcome lower_unary(Lowering& b, const Unary& op, const Node& n) {
  const Value x = n.input(0);
  const Type& type = n.output().type();
  if (const char* name = plain_name(op.fn)) return compute(b, name, {x}, type);
  switch (op.fn) {
    case UnaryFn::identity:
      return emit(b, "Identity", {x}, type);
    case UnaryFn::rsqrt:
      // NPUs' compilers have trouble with Reciprocal, and none with Div.
      if (b.options().computes_in_half) return b.divide(1, b.unary(UnaryFn::sqrt, x));
      return compute(b, "Reciprocal", {b.unary(UnaryFn::sqrt, x)}, type);
    case UnaryFn::silu:
      return b.times(x, b.unary(UnaryFn::sigmoid, x));
    case UnaryFn::mish:
      return opset(b) >= 18 ? compute(b, "Mish", {x}, type) : Outcome::no_match();
    case UnaryFn::gelu:
    case UnaryFn::gelu_tanh:
      // A whole GELU also keeps its cube from overflowing float16.
      if (opset(b) >= 20 || (b.options().computes_in_half && can_use(b, 20))) return lower_gelu(b, op, n);
      return op.fn == UnaryFn::gelu ? gelu_written_out(b, x) : gelu_tanh_written_out(b, x);
    case UnaryFn::hard_swish:
      if (opset(b) >= 14) return compute(b, "HardSwish", {x}, type);
      return b.times(x, b.add(Unary{UnaryFn::hard_sigmoid, 1.0F / 6, 0.5F}, x));
    case UnaryFn::hard_sigmoid:
      return compute(b, "HardSigmoid", {x}, type, {{"alpha", op.alpha}, {"beta", op.beta}});
    case UnaryFn::elu:
      return compute(b, "Elu", {x}, type, {{"alpha", op.alpha}});
    case UnaryFn::leaky_relu:
      return compute(b, "LeakyRelu", {x}, type, {{"alpha", op.alpha}});
    case UnaryFn::bit_not:
      if (opset(b) >= 18) return compute(b, "BitwiseNot", {x}, type);
      return b.minus(b.constant(Tensor::of_ints({-1}).cast(x.dtype()).reshaped({})), x);
    default:
      return Outcome::no_match();
  }
}

// For an opset or a target that lacks the op of lower_unary.
Outcome lower_unary_otherwise(Lowering& b, const Unary& op, const Node& n) {
  const Value x = n.input(0);
  if (op.fn == UnaryFn::rsqrt) return b.binary(BinaryFn::pow, x, -0.5);
  if (op.fn == UnaryFn::mish) return b.times(x, b.unary(UnaryFn::tanh, b.unary(UnaryFn::softplus, x)));
  return Outcome::no_match();
}

Outcome lower_clip(Lowering& b, const Clip& op, const Node& n) {
  Value x = n.input(0);
  const Type& type = n.output().type();
  if (x.is_float() && op.low == 0 && op.high == kInfinity) return compute(b, "Relu", {x}, type);
  if (opset(b) < 11 && x.dtype() == DType::float32) {
    return emit(b, "Clip", {x}, type, {{"min", op.low}, {"max", op.high}});
  }
  if (opset(b) >= 12 || (opset(b) == 11 && x.dtype() == DType::float32)) {
    // Give both bounds: an omitted one defaults to the largest finite number, and would clip infinities.
    return compute(b, "Clip", {x, b.like(x, op.low), b.like(x, op.high)}, type);
  }
  if (op.low > -kInfinity) x = b.maximum(x, op.low);
  return op.high < kInfinity ? b.minimum(x, op.high) : x;
}

// Drops leading axes of size 1, which ONNX's broadcasting supplies anyway. Runtimes fuse scalars and biases only if
// they have none.
Value without_leading_ones(Builder& b, Value x) {
  const Value original = x.made_by<Reshape>() ? x.producer()->input(0) : x;
  if (original != x && original.rank() < x.rank() && original.encoding() == x.encoding()) {
    Shape padded(x.rank() - original.rank(), 1);
    padded.insert(padded.end(), original.shape().begin(), original.shape().end());
    if (padded == x.shape()) return original;
  }
  if (!is_weights(x)) return x;
  int ones = 0;
  while (ones < x.rank() && x.dim(ones) == 1) ++ones;
  const Value trimmed = b.squeeze(x, axis_range(0, ones));
  if (trimmed.name().empty()) trimmed.data().name = x.name();
  return trimmed;
}

// Applies without_leading_ones to the operands, but leaves one at full rank so that the result keeps its rank.
Values broadcast_operands(Builder& b, const Values& given) {
  Values operands;
  bool has_rank = false;
  for (const Value x : given) has_rank |= operands.emplace_back(without_leading_ones(b, x)).rank() == x.rank();
  if (!has_rank) operands[0] = given[0];
  return operands;
}

const char* plain_name(BinaryFn fn) {
  switch (fn) {
    case BinaryFn::add:
      return "Add";
    case BinaryFn::sub:
      return "Sub";
    case BinaryFn::mul:
      return "Mul";
    case BinaryFn::div:
      return "Div";
    case BinaryFn::pow:
      return "Pow";
    case BinaryFn::equal:
      return "Equal";
    case BinaryFn::logical_and:
      return "And";
    case BinaryFn::logical_or:
      return "Or";
    case BinaryFn::logical_xor:
      return "Xor";
    case BinaryFn::bit_and:
      return "BitwiseAnd";
    case BinaryFn::bit_or:
      return "BitwiseOr";
    case BinaryFn::bit_xor:
      return "BitwiseXor";
    default:
      return nullptr;
  }
}

Value float_floor_mod(Builder& b, Value x, Value y) {
  const Value rest = b.binary(BinaryFn::trunc_mod, x, y);
  const Value has_other_sign = b.less(b.times(rest, b.unary(UnaryFn::sign, y)), 0);
  return b.select(has_other_sign, b.plus(rest, y), rest);
}

// BitShift takes only unsigned integers, so a negative x is shifted right as ~(~x >> amount).
Value shift(Lowering& b, Value x, Value amount, bool left, const Type& type) {
  const Encoding wide{byte_size(x.dtype()) == 8   ? DType::uint64
                      : x.dtype() == DType::uint8 ? DType::uint8
                                                  : DType::uint32};
  const auto shifted = [&](Value bits) {
    const Value result = emit(b, "BitShift", {stored_as(b, bits, wide), stored_as(b, amount, wide)},
                              type.with_encoding(wide), {{"direction", left ? "LEFT" : "RIGHT"}});
    return stored_as(b, result, type.encoding());
  };
  if (left || !is_signed(x.dtype())) return shifted(x);
  return b.select(b.less(x, 0), b.unary(UnaryFn::bit_not, shifted(b.unary(UnaryFn::bit_not, x))), shifted(x));
}

Outcome lower_binary(Lowering& b, const Binary& op, const Node& n) {
  const Value x = n.input(0);
  const Value y = n.input(1);
  const Type& type = n.output().type();
  const auto plain = [&](std::string_view name, Attributes attributes = {}) {
    return compute(b, name, broadcast_operands(b, {x, y}), type, std::move(attributes));
  };
  const auto ordered = [&](std::string_view name, std::string_view mirrored) {
    return x.is_constant() ? compute(b, mirrored, broadcast_operands(b, {y, x}), type) : plain(name);
  };
  if (const char* name = plain_name(op.fn)) return plain(name);
  switch (op.fn) {
    case BinaryFn::min:
    case BinaryFn::max:
      if ((opset(b) >= 12 || x.is_float()) && opset(b) >= 8) return plain(op.fn == BinaryFn::min ? "Min" : "Max");
      return op.fn == BinaryFn::min ? b.select(b.less(x, y), x, y) : b.select(b.less(x, y), y, x);
    case BinaryFn::floor_div:
      if (!x.is_float() && byte_size(x.dtype()) < 4) {
        return b.cast(b.binary(op.fn, b.cast(x, DType::int32), b.cast(y, DType::int32)), x.dtype());
      }
      return b.floor_of_quotient(x, y);
    case BinaryFn::floor_mod:
      return x.is_float() ? float_floor_mod(b, x, y) : plain("Mod");
    case BinaryFn::trunc_mod:
      if (byte_size(x.dtype()) == 8 && !x.is_float() && b.options().has_gap(gap::kInt64Mod)) {
        return b.minus(x, b.times(b.divide(x, y), y));
      }
      return plain("Mod", {{"fmod", 1}});
    case BinaryFn::squared_difference: {
      const Value difference = b.minus(x, y);
      return b.times(difference, difference);
    }
    case BinaryFn::prelu:
      if (x.shape() != type.shape || !x.is_float() || x.dtype() == DType::float64) {
        return b.select(b.less(x, 0), b.times(x, y), x);
      }
      return compute(b, "PRelu", {x, without_leading_ones(b, y)}, type);
    case BinaryFn::not_equal:
      return b.unary(UnaryFn::logical_not, b.equal(x, y));
    case BinaryFn::less:
      return ordered("Less", "Greater");
    case BinaryFn::less_equal:
      if (opset(b) >= 12) return ordered("LessOrEqual", "GreaterOrEqual");
      return b.binary(BinaryFn::logical_or, b.less(x, y), b.equal(x, y));
    case BinaryFn::shift_left:
    case BinaryFn::shift_right:
      return shift(b, x, y, op.fn == BinaryFn::shift_left, type);
    default:
      return refuse("ONNX has no op for {}", op.fn);
  }
}

// For a target whose Max cannot broadcast across ranks.
Outcome lower_max_at_full_rank(Lowering& b, const Binary& op, const Node& n) {
  if (op.fn != BinaryFn::max || !n.output().is_float()) return Outcome::no_match();
  return compute(b, "Max", n.inputs, n.output().type());
}

Outcome lower_select(Lowering& b, const Select& /*op*/, const Node& n) {
  const Values operands = broadcast_operands(b, n.inputs);
  const Type& type = n.output().type();
  const Encoding working = working_dtype(b, "Where", type.dtype) == type.dtype
                               ? type.encoding()
                               : Encoding{working_dtype(b, "Where", type.dtype)};
  const Value chosen =
      emit(b, "Where", {operands[0], stored_as(b, operands[1], working), stored_as(b, operands[2], working)},
           type.with_encoding(working));
  return stored_as(b, chosen, type.encoding());
}

Outcome lower_cast(Lowering& b, const Cast& op, const Node& n) { return stored_as(b, n.input(0), {op.to}); }

}  // namespace

LoweringPatterns elementwise_patterns() {
  return {lowering_pattern<Unary, lower_unary>(),
          lowering_pattern<Unary, lower_unary_otherwise>(),
          lowering_pattern<Clip, lower_clip>(),
          lowering_pattern<Binary, lower_binary>(),
          lowering_pattern<Binary, lower_max_at_full_rank>(),
          lowering_pattern<Select, lower_select>(),
          lowering_pattern<Cast, lower_cast>()};
}

}  // namespace opfit::onnx
