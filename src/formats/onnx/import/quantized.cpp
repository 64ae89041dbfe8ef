#include <algorithm>

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/import/scaling.h"

namespace opfit::onnx::importing {
namespace {

constexpr std::string_view kConvAttributes = "auto_pad dilations group kernel_shape pads strides";

Scaling scaling_at(const Node& n, size_t scale_input, int64_t axis = 1) {
  return {n.input(scale_input), given_input(n, scale_input + 1), axis};
}

Scaling declared_scaling(const Node& n) {
  Scaling scaling = scaling_at(n, 1, n.attributes.integer("axis", 1));
  if (n.attributes.flag("block_size")) scaling.block = positive_attribute(n, "block_size");
  return scaling;
}

DType dtype_attribute(const Node& n, std::string_view name, DType fallback) {
  return n.attributes.flag(name) ? element_dtype(n.attributes.integer(name)) : fallback;
}

Outcome import_quantize(Builder& b, const Node& n) {
  if (dtype_attribute(n, "precision", DType::float32) != DType::float32) return refuse("precision must be float32");
  const Scaling scaling = declared_scaling(n);
  return quantized(b, n.input(0), scaling,
                   scaling.zero_point ? scaling.zero_point.dtype() : dtype_attribute(n, "output_dtype", DType::uint8));
}

Outcome import_dequantize(Builder& b, const Node& n) {
  return b.cast(dequantized(b, n.input(0), declared_scaling(n)),
                dtype_attribute(n, "output_dtype", n.input(1).dtype()));
}

Outcome import_dynamic_quantize(Builder& b, const Node& n) {
  constexpr double kSteps = 255;
  const Value x = n.input(0);
  const auto extreme = [&](ReduceFn fn) { return b.reduce(fn, x, axis_range(0, x.rank()), false); };
  const Value low = b.minimum(extreme(ReduceFn::min), 0);
  const Value span = b.minus(b.maximum(extreme(ReduceFn::max), 0), low);
  const Value scale = b.select(b.equal(span, 0), 1, b.divide(span, kSteps));
  const Value zero_point = b.unary(UnaryFn::round, b.clip(b.divide(b.unary(UnaryFn::neg, low), scale), 0, kSteps));
  return outputs_of(n, {quantized(b, x, {scale, zero_point}, DType::uint8), scale, b.cast(zero_point, DType::uint8)});
}

// Dequantizes the input at `index` of a QLinear op. The next two inputs are its scale and zero point.
Value real_input(Builder& b, const Node& n, size_t index, int64_t axis = 1) {
  return dequantized(b, n.input(index), scaling_at(n, index + 1, axis));
}

Value stored_output(Builder& b, const Node& n, Value real, size_t scale_input, size_t like_input = 0) {
  const Scaling scaling = scaling_at(n, scale_input);
  return quantized(b, real, scaling, (scaling.zero_point ? scaling.zero_point : n.input(like_input)).dtype());
}

// Dequantizes the bias, whose scale is the input's scale times the weights' scale.
Value real_bias(Builder& b, const Node& n, size_t index) {
  return dequantized(b, n.input(index), {.scale = b.times(n.input(1), n.input(4)), .axis = -1});
}

Outcome import_qlinear_conv(Builder& b, const Node& n) {
  Values inputs{real_input(b, n, 0), real_input(b, n, 3, 0)};
  if (given_input(n, 8)) inputs.push_back(real_bias(b, n, 8));
  return stored_output(b, n, convolution(b, n, inputs), 6);
}

Outcome import_qlinear_matmul(Builder& b, const Node& n) {
  const Value left = real_input(b, n, 0, -2);
  return stored_output(b, n, b.matmul(left, real_input(b, n, 3, -1)), 6);
}

Outcome import_qgemm(Builder& b, const Node& n) {
  const Value left = real_input(b, n, 0);
  const Value right = real_input(b, n, 3, n.attributes.flag("transB") ? 0 : 1);
  const Value bias = given_input(n, 6) ? scaled(b, real_bias(b, n, 6), n.attributes.number("alpha", 1)) : Value();
  const Value y = gemm(b, n, left, right, bias);
  return given_input(n, 7) ? stored_output(b, n, y, 7) : y;
}

template <BinaryFn Fn>
Outcome import_qlinear_binary(Builder& b, const Node& n) {
  const Value left = real_input(b, n, 0);
  return stored_output(b, n, b.binary(Fn, left, real_input(b, n, 3)), 6);
}

Outcome import_qlinear_where(Builder& b, const Node& n) {
  const Value if_true = real_input(b, n, 1);
  return stored_output(b, n, b.select(n.input(0), if_true, real_input(b, n, 4)), 7, 1);
}

Outcome import_qlinear_sigmoid(Builder& b, const Node& n) {
  return stored_output(b, n, b.unary(UnaryFn::sigmoid, real_input(b, n, 0)), 3);
}

Outcome import_qlinear_leaky_relu(Builder& b, const Node& n) {
  return stored_output(b, n,
                       unary_with(b, UnaryFn::leaky_relu, real_input(b, n, 0), n.attributes.number("alpha", 0.01)), 3);
}

Outcome import_qlinear_softmax(Builder& b, const Node& n) {
  const bool flattens = n.attributes.integer("opset") < 13;
  return stored_output(b, n, softmax(b, real_input(b, n, 0), n.attributes.integer("axis", -1), flattens), 3);
}

Outcome import_qlinear_pool(Builder& b, const Node& n) {
  const int rank = n.input(0).rank();
  require_least_rank(n.input(0), 3);
  const Perm perm = n.attributes.flag("channels_last") ? Perm::to_channels_first(rank) : Perm::identity(rank);
  const Value x = dequantized(b, b.transpose(n.input(0), perm), scaling_at(n, 1));
  const Value y =
      n.type == "QLinearAveragePool" ? average_pool(b, n, x) : b.reduce(ReduceFn::mean, x, axis_range(2, rank));
  return b.transpose(stored_output(b, n, y, 3), perm.inverse());
}

Outcome import_qlinear_concat(Builder& b, const Node& n) {
  Values parts;
  for (size_t i = 2; i < n.inputs.size(); i += 3) parts.push_back(real_input(b, n, i));
  return stored_output(b, n, b.concat(parts, resolve_axis(n.attributes.integer("axis"), n.input(2).rank())), 0, 2);
}

Value centered(Builder& b, Value stored, Value zero_point, int64_t axis) {
  const Value x = b.cast(stored, DType::float32);
  if (!zero_point) return x;
  const Value offset = b.cast(zero_point, DType::float32);
  if (offset.type().count() == 1) return b.minus(x, b.reshape(offset, {}));
  return b.minus(x, offset.rank() == 1 ? b.along_axis(offset, resolve_axis(axis, x.rank()), x.rank()) : offset);
}

// The same, in a form that keeps constant weights in their 8 bits.
Value centered_weights(Builder& b, Value stored, Value zero_point, int64_t axis) {
  const bool is_fixed = stored.is_constant() && (!zero_point || (zero_point.is_constant() && zero_point.rank() <= 1));
  return is_fixed ? dequantized(b, stored, {b.scalar(1), zero_point, axis}) : centered(b, stored, zero_point, axis);
}

// Computes an integer convolution or matrix product exactly, as int32. Each result is a sum of `terms` products of
// numbers in [-255, 255]. `multiply` works in float32, which is exact only up to 2^24, so `x` is split into digits that
// are small enough, and the partial results are added as integers.
Value exact_product(Builder& b, Value x, Dim terms, const std::function<Value(Value)>& multiply) {
  constexpr int64_t kLargest = 255;
  require(terms.is_known() && terms.value() <= 1 << 15, "each sum has {} terms; a fixed number up to 32768 is allowed",
          terms);
  int64_t base = 256;
  while (base * kLargest * terms.value() > 1 << 24) base /= 2;

  Value sum;
  for (int64_t unit = 1;; unit *= base) {
    const bool is_last = unit * base > kLargest;
    const Value higher = b.unary(UnaryFn::floor, b.divide(x, static_cast<double>(base)));
    const Value digit = is_last ? x : b.minus(x, b.times(higher, static_cast<double>(base)));
    const Value part = scaled(b, b.cast(multiply(digit), DType::int32), static_cast<double>(unit));
    sum = sum ? b.plus(sum, part) : part;
    if (is_last) return sum;
    x = higher;
  }
}

Outcome import_conv_integer(Builder& b, const Node& n) {
  const Value x = centered(b, n.input(0), given_input(n, 2), 1);
  const Value weights = centered_weights(b, n.input(1), given_input(n, 3), 0);
  return exact_product(b, x, product(part_of(weights.shape(), 1, weights.rank())),
                       [&](Value digit) { return convolution(b, n, {digit, weights}); });
}

Outcome import_matmul_integer(Builder& b, const Node& n) {
  const Value x = centered(b, n.input(0), given_input(n, 2), -2);
  const Value weights = centered_weights(b, n.input(1), given_input(n, 3), -1);
  const Dim terms = unify(x.dim(-1), weights.dim(std::max(weights.rank() - 2, 0)));
  if (!terms.is_known()) return b.matmul(b.cast(x, DType::int32), b.cast(weights, DType::int32));
  return exact_product(b, x, terms, [&](Value digit) { return b.matmul(digit, weights); });
}

Outcome import_dynamic_matmul(Builder& b, const Node& n) {
  const Value weights = real_input(b, n, 1, -1);
  const bool is_hybrid =
      weights.made_by<Dequantize>() && n.input(1).is_constant() && weights.rank() == 2 && n.input(0).rank() > 1;
  const Value y = is_hybrid ? b.add(MatMul{.dynamic = true}, {n.input(0), weights}) : b.matmul(n.input(0), weights);
  return plus_bias(b, y, given_input(n, 4));
}

Outcome import_matmul_integer_to_float(Builder& b, const Node& n) {
  const Value left = dequantized(b, n.input(0), {n.input(2), given_input(n, 4), -1});
  const Value right = dequantized(b, n.input(1), {n.input(3), given_input(n, 5), -1});
  return plus_bias(b, b.cast(b.matmul(left, right), n.input(2).dtype()), given_input(n, 6));
}

}  // namespace

CheckedConverters quantized_ops() {
  return {
      {"ConvInteger", import_conv_integer, kConvAttributes},
      {"DequantizeLinear", import_dequantize, "axis block_size output_dtype"},
      {"DynamicQuantizeLinear", import_dynamic_quantize},
      {"MatMulInteger", import_matmul_integer},
      {"QLinearConv", import_qlinear_conv, kConvAttributes},
      {"QLinearMatMul", import_qlinear_matmul},
      {"QuantizeLinear", import_quantize, "axis block_size output_dtype precision saturate"},
      {"com.microsoft:DequantizeLinear", import_dequantize, "axis"},
      {"com.microsoft:DynamicQuantizeMatMul", import_dynamic_matmul},
      {"com.microsoft:MatMulIntegerToFloat", import_matmul_integer_to_float},
      {"com.microsoft:QGemm", import_qgemm, "alpha transA transB"},
      {"com.microsoft:QLinearAdd", import_qlinear_binary<BinaryFn::add>},
      {"com.microsoft:QLinearAveragePool", import_qlinear_pool,
       "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
      {"com.microsoft:QLinearConcat", import_qlinear_concat, "axis"},
      {"com.microsoft:QLinearGlobalAveragePool", import_qlinear_pool, "channels_last"},
      {"com.microsoft:QLinearLeakyRelu", import_qlinear_leaky_relu, "alpha"},
      {"com.microsoft:QLinearMul", import_qlinear_binary<BinaryFn::mul>},
      {"com.microsoft:QLinearSigmoid", import_qlinear_sigmoid},
      {"com.microsoft:QLinearSoftmax", import_qlinear_softmax, "axis opset"},
      {"com.microsoft:QLinearWhere", import_qlinear_where},
      {"com.microsoft:QuantizeLinear", import_quantize, "axis"},
  };
}

}  // namespace opfit::onnx::importing
