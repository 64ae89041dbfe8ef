#include "passes/quantization_operands.h"

#include <algorithm>
#include <cmath>

#include "passes/match.h"
#include "passes/quantization_facts.h"

namespace opfit {
namespace {

Value stored_form(Value x) { return x.made_by<Dequantize>() ? source_of(x) : Value(); }

Value activation(Value x, const Encoding& result) {
  const Value stored = stored_form(x);
  const bool suits =
      stored && suits_activations(stored.encoding()) && byte_size(stored.dtype()) == byte_size(result.dtype);
  return suits ? stored : Value();
}

bool is_within(const Tensor& rounded, const Tensor& exact, double allowed) {
  const Floats have = rounded.floats();
  const Floats want = exact.floats();
  return std::equal(have.begin(), have.end(), want.begin(),
                    [&](float a, float b) { return std::abs(a - b) <= allowed; });
}

// An encoding whose range holds zero and all the values.
Encoding spanning(const Floats& values, DType dtype) {
  float low = 0;
  float high = 0;
  for (const float value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  if (low == high || !std::isfinite(high - low)) return {dtype, Quantization::per_tensor(1, 0)};
  if (dtype == DType::int16) return {dtype, Quantization::per_tensor(std::max(-low, high) / 32767, 0)};
  const float scale = (high - low) / 255;
  return {dtype, Quantization::per_tensor(scale, lowest(dtype) + std::lround(-low / scale))};
}

Value quantized_binary(Builder& b, const Node& node, const Encoding& result) {
  Binary op = *node.as<Binary>();
  Values operands{activation(node.input(0), result), activation(node.input(1), result)};
  if (operands[0] && operands[1]) return b.add(op, operands, result);
  const size_t open = operands[0] ? 1 : 0;
  const Value other = operands[1 - open];
  if (!other || !is_weights(node.input(open))) return {};

  Tensor exact = *known_values(node.input(open));
  if (op.fn == BinaryFn::div && open == 1) {
    op.fn = BinaryFn::mul;
    exact = b.divide(1, b.constant(exact)).constant();
  }
  double allowed = result.quantization.scale() / 2;
  if (op.fn == BinaryFn::mul || (op.fn == BinaryFn::prelu && open == 1)) {
    const Clip range = real_range(other.encoding());
    allowed /= std::max(-range.low, op.fn == BinaryFn::mul ? range.high : 1e-30);
  } else if (op.fn != BinaryFn::add && op.fn != BinaryFn::sub && op.fn != BinaryFn::min && op.fn != BinaryFn::max) {
    return {};
  }
  const Tensor rounded = exact.converted(spanning(exact.floats(), other.dtype()));
  if (!is_within(rounded, exact, allowed)) return {};
  operands[open] = b.constant(rounded, node.input(open).name());
  return b.add(op, operands, result);
}

struct Product {
  int weight_axis;  // of the output channels
  int output_axis;
  int64_t repeats = 1;  // how many output channels share each index of `weight_axis`
};

std::optional<Product> product_of(const Node& node) {
  const int rank = node.output().rank();
  if (const auto* conv = node.as<Conv>()) return Product{0, channel_axis(rank, conv->channels_last)};
  if (const auto* conv = node.as<ConvTranspose>()) {
    const int axis = channel_axis(rank, conv->channels_last);
    return Product{axis, axis, conv->groups};
  }
  if (const auto* matmul = node.as<MatMul>())
    return Product{node.input(1).rank() - (matmul->transpose_b ? 2 : 1), rank - 1};
  return std::nullopt;
}

// Integer kernels add the bias to their sums, so its scale is that of the input times that of the weights.
Value quantized_bias(Builder& b, Value bias, Value x, Value weights, int64_t repeats, const Encoding& result) {
  Floats scales;
  for (int64_t i = 0; i < (weights.quantization().is_per_axis() ? repeats : 1); ++i) {
    for (const float scale : weights.quantization().scales) scales.push_back(scale * x.quantization().scale());
  }
  const Encoding encoding{x.dtype() == DType::int16 ? DType::int64 : DType::int32,
                          Quantization::per_axis(scales, Ints(scales.size(), 0), 0)};
  if (const Value stored = stored_form(bias); stored && stored.dtype() == encoding.dtype) {
    const Quantization& own = stored.quantization();
    if (own.zero_points == encoding.quantization.zero_points &&
        std::equal(scales.begin(), scales.end(), own.scales.begin(), [](float a, float c) { return is_near(a, c); })) {
      return stored;
    }
  }
  const Tensor exact = *known_values(bias);
  const Tensor rounded = exact.converted(encoding);
  return is_within(rounded, exact, result.quantization.scale() / 2) ? b.constant(rounded, bias.name()) : Value();
}

Value quantized_product(Builder& b, const Node& node, const Product& product, Value shift, const Encoding& result) {
  const Value x = activation(node.input(0), result);
  const Value weights = is_weights(node.input(1)) ? stored_form(node.input(1)) : activation(node.input(1), result);
  if (!x || !weights) return {};
  const Quantization& q = weights.quantization();
  if ((weights.is_constant() && byte_size(weights.dtype()) != 1) || !is_computable(weights.dtype()) ||
      (q.is_per_axis() && q.axis != product.weight_axis) || *std::min_element(q.scales.begin(), q.scales.end()) <= 0) {
    return {};
  }

  Value bias = node.optional_input(2);
  if (bias && !is_weights(bias)) return {};
  if (shift) {
    const Dim channels = node.output().dim(product.output_axis);
    const Dim count = shift.type().count();
    if (!channels.is_known() || count != shift.dim(product.output_axis) || (count != 1 && count != channels)) return {};
    shift = b.reshape(shift, {count});
    if (bias || count != channels) shift = b.broadcast_to(b.constant(*known_values(shift)), {channels});
    bias = bias ? b.plus(b.constant(*known_values(bias)), shift) : shift;
    if (!is_weights(bias)) return {};
  }
  Values operands{x, weights};
  if (bias && !operands.emplace_back(quantized_bias(b, bias, x, weights, product.repeats, result))) return {};
  return b.add(node.op, operands, result);
}

}  // namespace

Value as_quantized_op(Builder& b, const Node& node, Value shift, const Encoding& result) {
  if (!node.is_core() || node.op.traits().category != OpCategory::arithmetic || node.outputs.size() != 1) return {};
  if (const std::optional<Product> product = product_of(node))
    return quantized_product(b, node, *product, shift, result);
  if (shift) return {};
  if (node.as<Binary>()) return quantized_binary(b, node, result);
  Values operands;
  for (const Value input : node.inputs) {
    if (!operands.emplace_back(input.is_float() ? activation(input, result) : input)) return {};
  }
  return b.add(node.op, operands, result);
}

}  // namespace opfit
