#include "formats/tflite/lower/weights.h"

#include <algorithm>
#include <cmath>

#include "formats/common/tables.h"
#include "ops/folding.h"
#include "support/lists.h"

namespace opfit::tflite::patterns {
namespace {

bool is_symmetric(const Encoding& encoding) {
  const Ints zero_points = shifted_to(DType::int8, encoding).quantization.zero_points;
  return std::all_of(zero_points.begin(), zero_points.end(), [](int64_t zero_point) { return zero_point == 0; });
}

Encoding without_zero_points(Quantization quantization) {
  std::fill(quantization.zero_points.begin(), quantization.zero_points.end(), 0);
  return {DType::int8, quantization};
}

Value stored_as(Builder& b, Value x, const Encoding& encoding) {
  if (x.encoding() == encoding) return x;
  return x.is_constant() ? b.constant(converted_later(x.constant(), encoding), x.name()) : b.convert(x, encoding);
}

// The weights as symmetric int8 (zero point 0) with exactly the same real values. Nothing if they do not fit.
std::optional<Value> centred(Builder& b, Value weights) {
  const Encoding symmetric = without_zero_points(weights.quantization());
  if (is_symmetric(weights.encoding())) return stored_as(b, weights, symmetric);
  if (!weights.is_constant()) return std::nullopt;
  const Tensor extremes = weights.constant().extremes();
  const Tensor& sample = extremes ? extremes : weights.constant();  // if those two fit, all do
  if (sample.converted(symmetric).converted(weights.encoding()) != sample) return std::nullopt;
  return stored_as(b, weights, symmetric);
}

// Requantizes the weights to symmetric int8, with the smallest scales that still cover their range. This is lossy.
Value rounded_to_symmetric(Builder& b, Value weights) {
  Quantization quantization = weights.quantization();
  for (size_t i = 0; i < quantization.scales.size(); ++i) {
    const int64_t zero_point = quantization.zero_points[i];
    const int64_t reach = std::max(zero_point - lowest(weights.dtype()), highest(weights.dtype()) - zero_point);
    quantization.scales[i] *= static_cast<float>(reach) / 127;
  }
  return stored_as(b, weights, without_zero_points(quantization));
}

bool has_scales_along(Value weights, int channel_axis) {
  return !weights.quantization().is_per_axis() || weights.quantization().axis == channel_axis;
}

std::optional<Value> hybrid_weights(Builder& b, Value weights, const WeightRules& rules) {
  if (!rules.hybrid || !weights.made_by<Dequantize>()) return std::nullopt;
  const Value stored = weights.producer()->input(0);
  if (!stored.is_constant() || byte_size(stored.dtype()) != 1) return std::nullopt;
  if (!has_scales_along(stored, rules.channel_axis)) return std::nullopt;
  const std::optional<Value> symmetric = centred(b, stored);
  if (!symmetric || !rules.hybrid_per_channel || stored.quantization().is_per_axis()) return symmetric;
  const auto channels = static_cast<size_t>(table_length(stored.dim(rules.channel_axis)));
  const std::vector<float> scales(channels, stored.quantization().scale());
  const Quantization each = Quantization::per_axis(scales, Ints(channels, 0), rules.channel_axis);
  return b.constant(symmetric->constant().with_quantization(each), stored.name());
}

Layer float_layer(Builder& b, const Node& n, Value x, Value weights, const WeightRules& rules) {
  expect_one_dtype(rules.op, n, kFloat);
  Value bias = n.optional_input(2);
  if (!bias) {
    bias = b.full({weights.dim(rules.channel_axis)}, 0);
  } else if (!bias.is_constant()) {
    if (const std::optional<Tensor> values = known_values(bias)) bias = b.constant(*values, bias.name());
  }
  return {x, hybrid_weights(b, weights, rules).value_or(weights), bias, x.encoding()};
}

// The kernel adds the bias to its accumulators, so it needs their scale: the input's times the weights'.
Value quantized_bias(Builder& b, Value bias, Value x, Value weights, const WeightRules& rules) {
  const DType dtype = x.dtype() == DType::int16 ? DType::int64 : DType::int32;
  std::vector<float> scales = weights.quantization().scales;
  for (float& scale : scales) scale *= x.quantization().scale();
  const Encoding encoding{dtype, Quantization::per_axis(scales, Ints(scales.size(), 0), 0)};
  if (bias && !bias.is_constant()) return b.convert(bias, encoding);

  Ints steps(table_length(weights.dim(rules.channel_axis)), 0);
  if (bias) {
    require(bias.is_quantized(), "the bias is {}; a quantized {} needs a quantized one", bias.dtype(), rules.op);
    const Quantization& given = bias.quantization();
    steps = bias.constant().ints();
    for (size_t i = 0; i < steps.size(); ++i) {
      const size_t entry = given.is_per_axis() ? i : 0;
      const double ratio =
          double{given.scales.at(entry)} / checked_at(scales, scales.size() > 1 ? i : 0, "the weights' scales");
      const double count = std::round(static_cast<double>(steps[i] - given.zero_points.at(entry)) * ratio);
      require(std::abs(count) < static_cast<double>(highest(dtype)),
              "the bias does not fit {} at the scale that {} needs", dtype, rules.op);
      steps[i] = static_cast<int64_t>(count);
    }
  }
  return b.constant(Tensor::of_ints(steps, dtype).with_quantization(encoding.quantization), bias ? bias.name() : "");
}

// The weights in a form that some kernel takes. Their dtype selects the kernel: uint8 weights need uint8 activations.
Value kernel_weights(Builder& b, Value x, Value weights, const WeightRules& rules) {
  require(weights.is_quantized() && byte_size(weights.dtype()) == 1,
          "the weights are {}; a quantized {} needs 8-bit ones", weights.dtype(), rules.op);
  require(has_scales_along(weights, rules.channel_axis), "the weights have scales along axis {}; {} allows only {}",
          weights.quantization().axis, rules.op, rules.channel_axis);
  const bool suits_uint8 = !rules.rounds_again && x.dtype() != DType::int16 && !weights.quantization().is_per_axis();
  if (suits_uint8 && x.dtype() == DType::uint8 && weights.dtype() == DType::uint8) return weights;
  if (const std::optional<Value> symmetric = centred(b, weights)) return *symmetric;
  if (suits_uint8) return stored_as(b, weights, shifted_to(DType::uint8, weights.encoding()));
  require(rules.rounds_again && weights.is_constant(), "the weights have zero points; {} allows none here", rules.op);
  return rounded_to_symmetric(b, weights);
}

}  // namespace

Layer prepare_layer(Builder& b, const Node& n, Value x, Value weights, const WeightRules& rules) {
  if (!x.is_quantized()) return float_layer(b, n, x, weights, rules);
  expect_dtype(rules.op, x.type(), kQuantized);
  expect_dtype(rules.op, n.output().type(), x.dtype() == DType::int16 ? kQInt16 : kQBytes);
  weights = kernel_weights(b, x, weights, rules);
  const DType dtype = x.dtype() == DType::int16 ? DType::int16 : weights.dtype();
  x = b.convert(x, shifted_to(dtype, x.encoding()));
  return {x, weights, quantized_bias(b, n.optional_input(2), x, weights, rules),
          shifted_to(dtype, n.output().encoding())};
}

}  // namespace opfit::tflite::patterns
