#include <algorithm>

#include "formats/onnx/gaps.h"
#include "formats/onnx/lower/emit.h"
#include "formats/onnx/lower/int8_movement.h"

namespace opfit::onnx {
namespace {

// normalize(x) * scale + shift. The two constants may be null.
struct AffineNorm {
  const Normalize* op;
  Value x, scale, shift;

  bool varies_only_along(const Ints& axes) const {
    for (const Value constant : {scale, shift}) {
      for (int axis = 0; constant && axis < x.rank(); ++axis) {
        const bool is_listed = std::find(axes.begin(), axes.end(), axis) != axes.end();
        if (constant.dim(axis) != 1 && (!is_listed || constant.dim(axis) != x.dim(axis))) return false;
      }
    }
    return true;
  }

  // Broadcasts `constant`, or `fallback` if it is null, to the sizes of these axes of `x`.
  Value spread(Lowering& b, Value constant, double fallback, const Ints& axes) const {
    Shape sizes;
    Shape padded(x.rank(), 1);
    for (const int64_t axis : axes) sizes.push_back(padded[axis] = x.shape()[axis]);
    if (!constant) {
      // An NPU runs the norm in integers only if all its operands are dequantized. A bias must be int32.
      const Value filler = b.full(sizes, fallback, x.dtype());
      if (!b.options().computes_in_half || !is_dequantized(x) || !filler.is_constant()) return filler;
      const Encoding stored{fallback == 0 ? DType::int32 : DType::uint8, Quantization::per_tensor(1.0F / 128, 0)};
      return b.dequantize(b.constant(filler.constant().converted(stored)));
    }
    return b.reshape(b.broadcast_to(constant, padded), sizes);
  }
};

Outcome as_layer_norm(Lowering& b, const AffineNorm& norm) {
  const Ints& axes = norm.op->axes;
  const Shape& shape = norm.x.shape();
  if (opset(b) < 17 || axes != axis_range(axes[0], norm.x.rank()) || !norm.varies_only_along(axes) ||
      !is_known({shape.begin() + axes[0], shape.end()})) {
    return Outcome::no_match();
  }
  return compute(
      b, "LayerNormalization",
      {norm.x, norm.spread(b, norm.scale, 1, axes), norm.shift ? norm.spread(b, norm.shift, 0, axes) : Value()},
      norm.x.type(), {{"axis", axes[0] - norm.x.rank()}, {"epsilon", norm.op->epsilon}});
}

Outcome as_instance_norm(Lowering& b, const AffineNorm& norm) {
  // An NPU would take each row for a channel, and transpose the tensor.
  const bool is_of_rows = norm.op->axes == Ints{norm.x.rank() - 1} && !norm.scale && !norm.shift;
  if (is_of_rows && b.options().computes_in_half && opset(b) >= 17) return Outcome::no_match();
  if (norm.op->axes != axis_range(2, norm.x.rank()) || !norm.x.dim(1).is_known() || !norm.varies_only_along({1})) {
    return Outcome::no_match();
  }
  return compute(b, "InstanceNormalization",
                 {norm.x, norm.spread(b, norm.scale, 1, {1}), norm.spread(b, norm.shift, 0, {1})}, norm.x.type(),
                 {{"epsilon", norm.op->epsilon}});
}

// If `x` is fn(constant, y), in either order, and nothing else uses y: sets `x` to y and returns the constant.
// Otherwise returns null.
Value peel_constant(Value& x, BinaryFn fn) {
  const auto* binary = x.made_by<Binary>();
  if (binary == nullptr || binary->fn != fn) return {};
  const Values& operands = x.producer()->inputs;
  const int constant = operands[0].is_constant() ? 0 : 1;
  if (!operands[constant].is_constant() || !operands[1 - constant].only_user()) return {};
  x = operands[1 - constant];
  return operands[constant];
}

template <Outcome (*Lower)(Lowering&, const AffineNorm&)>
Outcome lower_norm(Lowering& b, const Node& n) {
  Value y = n.output();
  const Value shift = peel_constant(y, BinaryFn::add);
  const Value scale = peel_constant(y, BinaryFn::mul);
  const auto* op = y.made_by<Normalize>();
  if (op == nullptr || op->norm != Norm::standard || op->axes.empty()) return Outcome::no_match();
  return Lower(b, {op, y.producer()->input(0), scale, shift});
}

// LpNormalization has no epsilon, and gives zeros for zeros. This one matters only to values that float16 has lost.
Outcome lower_l2_norm(Lowering& b, const Normalize& op, const Node& n) {
  constexpr float kNegligible = 1e-12F;
  if (!b.options().computes_in_half || op.norm != Norm::l2 || op.axes.size() != 1 || op.epsilon > kNegligible)
    return Outcome::no_match();
  return compute(b, "LpNormalization", n.inputs, n.output().type(), {{"axis", op.axes[0]}, {"p", 2}});
}

// x / max(sqrt(sum(x * x)), tiny), as PyTorch's normalize() is imported. Its squares could overflow float16.
Outcome lower_division_by_length(Lowering& b, const Binary& op, const Node& n) {
  constexpr double kNegligible = 1e-8;
  if (!b.options().computes_in_half || op.fn != BinaryFn::div) return Outcome::no_match();
  const auto source = [](Value y) { return y.producer()->input(0); };
  Value length = n.input(1).made_by<Broadcast>() ? source(n.input(1)) : n.input(1);
  if (const auto* clip = length.made_by<Clip>(); clip && clip->low <= kNegligible && clip->high == kInfinity) {
    length = source(length);
  }
  const auto* root = length.made_by<Unary>();
  const auto* sum = root && root->fn == UnaryFn::sqrt ? source(length).made_by<Reduce>() : nullptr;
  if (!sum || sum->fn != ReduceFn::sum || sum->axes.size() != 1) return Outcome::no_match();
  const Value x = n.input(0);
  const Value squares = source(source(length));
  const auto* product = squares.made_by<Binary>();
  if (!product || product->fn != BinaryFn::mul || squares.producer()->inputs != Values{x, x})
    return Outcome::no_match();
  return compute(b, "LpNormalization", {x}, x.type(), {{"axis", sum->axes[0]}, {"p", 2}});
}

// Decomposes a normalization into arithmetic, in float32 or wider, since the squares would overflow float16. On a
// target that has nothing wider, rewrites first look for a form that LayerNormalization can take.
Outcome lower_norm_written_out(Lowering& b, const Normalize& op, const Node& n) {
  if (b.options().computes_in_half && op.norm == Norm::standard) return refuse("its squares could overflow float16");
  const DType dtype = n.input(0).dtype();
  Value x = b.cast(n.input(0), dtype == DType::float64 ? dtype : DType::float32);
  if (op.norm == Norm::standard) x = b.minus(x, b.reduce(ReduceFn::mean, x, op.axes));
  const Value squares = b.binary(BinaryFn::pow, x, 2);
  const Value spread = op.norm == Norm::standard ? b.plus(b.reduce(ReduceFn::mean, squares, op.axes), op.epsilon)
                                                 : b.maximum(b.reduce(ReduceFn::sum, squares, op.axes), op.epsilon);
  return b.cast(b.divide(x, b.unary(UnaryFn::sqrt, spread)), dtype);
}

// ONNX Runtime's LRN needs rank 4, an odd size, and positive alpha and beta.
Outcome lower_lrn(Lowering& b, const Lrn& op, const Node& n) {
  if (op.channels_last) return refuse("ONNX needs channels first");
  const bool is_limited = b.options().has_gap(gap::kLrnSettings);
  if (is_limited && (op.size % 2 == 0 || op.alpha <= 0 || op.beta <= 0)) {
    return refuse("ONNX Runtime's LRN needs an odd size, and alpha and beta above zero");
  }
  Value x = n.input(0);
  if (is_limited && x.rank() != 4) x = b.reshape(x, {x.dim(0), x.dim(1), product(spatial_part(x.shape(), false)), 1});
  const Value y =
      compute(b, "LRN", {x}, x.type(), {{"size", op.size}, {"alpha", op.alpha}, {"beta", op.beta}, {"bias", op.bias}});
  return b.reshape(y, n.output().shape());
}

}  // namespace

LoweringPatterns normalization_patterns() {
  return {{&Binary::info, lower_norm<as_instance_norm>},         {&Binary::info, lower_norm<as_layer_norm>},
          {&Normalize::info, lower_norm<as_instance_norm>},      {&Normalize::info, lower_norm<as_layer_norm>},
          lowering_pattern<Normalize, lower_l2_norm>(),          lowering_pattern<Binary, lower_division_by_length>(),
          lowering_pattern<Normalize, lower_norm_written_out>(), lowering_pattern<Lrn, lower_lrn>()};
}

}  // namespace opfit::onnx
