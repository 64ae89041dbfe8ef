#include "legalize/rewrites/weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "passes/finiteness.h"

namespace opfit {
namespace {

Quantization rearranged(const Quantization& old, const Ints& shape, const Origins& origins) {
  if (!old.is_per_axis()) return old;
  require(old.axis == origins.old_channel_axis,
          "the weights have scales along axis {}, not along the output's channels", old.axis);
  std::vector<float> scales;
  Ints zero_points;
  for (int64_t channel = 0; channel < shape[origins.new_channel_axis]; ++channel) {
    const int64_t origin = origins.channel ? origins.channel(channel) : channel;
    scales.push_back(old.scales.at(origin));
    zero_points.push_back(old.zero_points.at(origin));
  }
  return Quantization::per_axis(std::move(scales), std::move(zero_points), origins.new_channel_axis);
}

// Real zeros, as they are stored.
Tensor stored_zeros(DType dtype, const Type& type, int channel_axis) {
  const Ints shape = to_ints(type.shape);
  const Ints& points = type.quantization.zero_points;
  Tensor zeros = Tensor::zeros(dtype, shape);
  if (std::ranges::count(points, 0) == std::ssize(points)) return zeros;
  if (points.size() == 1 && byte_size(dtype) == 1) {
    std::ranges::fill(zeros.writable_bytes(), static_cast<std::byte>(points[0]));
    return zeros;
  }
  Ints strides(shape.size(), 0);
  strides[channel_axis] = points.size() > 1 ? 1 : 0;
  return Tensor::of_ints(points, dtype).strided(shape, strides, 0);
}

Tensor rearranged(const Tensor& old, const Type& type, const Origins& origins) {
  const Tensor stored = old.widened();
  Tensor result = stored_zeros(stored.dtype(), type, origins.new_channel_axis);
  const int64_t size = byte_size(stored.dtype());
  const auto copy = [size, from = stored.bytes().data(), to = result.writable_bytes().data()](int64_t origin,
                                                                                              int64_t destination) {
    std::memcpy(to + destination * size, from + origin * size, size);
  };
  if (origins.destination) {
    for (int64_t i = 0; i < stored.count(); ++i) copy(i, origins.destination(i));
  } else {
    const int64_t row = strides_of(result.shape())[0];
    for (int64_t i = 0; i < result.count(); ++i) {
      if (const int64_t origin = origins.element(i / row, i % row); origin >= 0) copy(origin, i);
    }
  }
  return result.cast(type.dtype).with_quantization(type.quantization);
}

// The extremes of the weights together with a zero. Null if Tensor::extremes has none.
Tensor extremes_with_zero(const Tensor& weights) {
  const Tensor extremes = weights.extremes();
  if (!extremes) return {};
  Ints stored = extremes.ints();
  stored.push_back(weights.quantization().empty() ? 0 : weights.quantization().zero_point());
  return Tensor::of_ints(stored, weights.dtype()).extremes();
}

}  // namespace

bool can_be_convolved(Value x) {
  return x.is_float() || (x.is_quantized() && !x.quantization().is_per_axis() && byte_size(x.dtype()) <= 2);
}

void expect_modest_weights(const Ints& shape) {
  constexpr int64_t kMostWeights = int64_t{1} << 23;
  const int64_t count = element_count(shape);
  require(count > 0 && count <= kMostWeights, "it would take {} weights, not 1 to {}", count, kMostWeights);
}

void expect_finite(Value x) { require(!may_not_be_finite(x), "its input may not be finite"); }

Value weights_for(Builder& b, Value x, const Tensor& values, double step) {
  if (!x.is_quantized()) return b.constant(values.cast(x.dtype()));
  if (step == 0) {
    for (const float value : values.values<float>()) step = std::max(step, std::abs(value) / 127.0);
  }
  const bool is_unsigned = x.dtype() == DType::uint8;
  const Encoding encoding{is_unsigned ? DType::uint8 : DType::int8,
                          Quantization::per_tensor(step > 0 ? static_cast<float>(step) : 1, is_unsigned ? 128 : 0)};
  return b.constant(Tensor::deferred(values.type().with_encoding(encoding),
                                     [values, encoding] { return values.converted(encoding); }));
}

Value rearranged(Builder& b, Value weights, const Ints& shape, const Origins& origins) {
  if (weights.made_by<Dequantize>()) return b.dequantize(rearranged(b, weights.producer()->input(0), shape, origins));
  require(weights.is_constant(), "the weights are not constant");
  expect_modest_weights(shape);
  const Type type{weights.dtype(), to_shape(shape), rearranged(weights.quantization(), shape, origins)};
  const Tensor& old = weights.constant();
  return b.constant(Tensor::deferred(
      type, [old, type, origins] { return rearranged(old, type, origins); },
      origins.destination ? extremes_with_zero(old) : Tensor()));
}

Value taken_channels(Builder& b, Value weights, const Ints& channels) {
  Ints shape = to_ints(weights.shape());
  const int64_t row = strides_of(shape)[0];
  shape[0] = std::ssize(channels);
  return rearranged(b, weights, shape,
                    {.element = [=](int64_t channel, int64_t rest) { return channels[channel] * row + rest; },
                     .channel = [=](int64_t channel) { return channels[channel]; }});
}

Value as_image(Builder& b, Value x) {
  // Accelerators that need static shapes still take a dynamic batch.
  if (x.rank() == 2 && !x.dim(0).is_known()) return b.reshape(x, {x.dim(0), 1, 1, x.dim(1)});
  const Shape shape = b.with_rank(x, std::max(x.rank(), 3)).shape();
  return b.reshape(x, {1, product({shape.begin(), shape.end() - 2}), shape.end()[-2], shape.back()});
}

Conv pointwise_conv(bool channels_last) { return {.window = Window::unit(2), .channels_last = channels_last}; }

}  // namespace opfit
