#include "formats/tflite/lower/kernel_blocks.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace opfit::tflite::patterns {
namespace {

constexpr int64_t kBlockMultiple = 32;
constexpr int64_t kFewestRows = 4;  // for the kernel that runs without XNNPACK
constexpr float kSmallestHalf = 0x1p-24F;
constexpr float kHighHalfWorth = 16;

bool is_split(const BlockWeights& weights) { return weights.bits() == 8 && weights.blocks() > 1; }

bool is_usable(float scale) { return scale > 0 && std::isnormal(scale); }

// Mirrors the codes of blocks with a negative scale, and centres those of blocks whose scale is all but zero.
Tensor codes_for_positive_scales(const BlockWeights& weights) {
  Tensor codes = Tensor::copy_of(weights.codes().dtype(), weights.codes().shape(), weights.codes().bytes());
  const auto middle = static_cast<std::byte>(weights.bits() == 4 ? 0x88 : 0x80);
  const auto length = static_cast<size_t>(weights.block_size() * weights.bits() / 8);
  std::span<std::byte> rest = codes.writable_bytes();
  for (const float scale : weights.scales().floats()) {
    if (!is_usable(scale)) {
      for (std::byte& each : rest.first(length)) each = std::isnormal(scale) ? ~each : middle;
    }
    rest = rest.subspan(length);
  }
  return codes;
}

// A power of two that brings the largest of `values` well within the range of float16; 1 if it is there already.
float gain_for(const std::vector<float>& values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  const bool is_within = largest == 0 || (largest >= 0x1p-8F && largest <= 0x1p14F);
  return is_within ? 1 : std::exp2(-std::logb(largest));
}

Tensor positive_halves(const Ints& shape, std::vector<float> values) {
  for (float& value : values) value = std::max(value, kSmallestHalf);
  return Tensor::of(shape, values).cast(DType::float16);
}

// The largest number, up to `value`, that both float16 and bfloat16 hold.
float leading_bits(float value) {
  const auto truncated = std::bit_cast<float>(std::bit_cast<uint32_t>(value) & 0xFFFF0000U);
  return truncated >= 0x1p-14F ? truncated : std::max(std::floor(truncated / kSmallestHalf), 1.0F) * kSmallestHalf;
}

}  // namespace

bool suits_kernel(const BlockWeights& weights) {
  const bool fills_bytes = weights.block_size() * weights.bits() % 8 == 0;
  if (weights.rows() < kFewestRows || !fills_bytes) return false;
  if (weights.blocks() > 1 && weights.block_size() % kBlockMultiple != 0) return false;
  return std::ranges::all_of(weights.scales().floats(), [](float scale) { return std::isfinite(scale); });
}

BlockWeights with_positive_scales(const BlockWeights& weights) {
  std::vector<float> scales = weights.scales().floats();
  if (std::ranges::all_of(scales, is_usable)) return weights;
  std::vector<float> zero_points = weights.float_zero_points().floats();
  const auto middle = static_cast<float>(weights.middle_code());
  const float any_scale = std::abs(std::ranges::max(scales, {}, [](float scale) { return std::abs(scale); }));
  for (size_t i = 0; i < scales.size(); ++i) {
    const bool is_zero = !std::isnormal(scales[i]);
    zero_points[i] = is_zero ? middle : scales[i] < 0 ? 2 * middle - 1 - zero_points[i] : zero_points[i];
    scales[i] = !is_zero ? std::abs(scales[i]) : is_usable(any_scale) ? any_scale : 1;
  }
  const Ints& shape = weights.scales().shape();
  return {Tensor::deferred(weights.codes().type(), [weights] { return codes_for_positive_scales(weights); }),
          Tensor::of(shape, scales).cast(weights.scales().dtype()), Tensor::of(shape, zero_points), weights.columns()};
}

std::vector<CodeTerm> code_terms(const BlockWeights& weights) {
  if (!is_split(weights)) return {{weights}};
  const auto half = [&](int64_t which) {
    const Tensor& codes = weights.codes();
    const Tensor halves = Tensor::deferred(codes.type().with_dtype(DType::uint4), [codes, which] {
      return codes.viewed_as(DType::uint4, {codes.count(), 2}).strided({codes.count()}, {2}, which);
    });
    return BlockWeights(halves, weights.scales(), {}, weights.columns());
  };
  return {{half(1), kHighHalfWorth}, {half(0)}};
}

std::vector<ScaleTerm> scale_terms(const Tensor& scales, bool is_exact) {
  constexpr float kRestGain = 256;
  std::vector<float> values = scales.floats();
  const float gain = gain_for(values);
  for (float& value : values) value *= gain;
  if (!is_exact) return {{positive_halves(scales.shape(), values), 1 / gain}};

  std::vector<float> leading(values.size());
  std::ranges::transform(values, leading.begin(), leading_bits);
  std::vector<ScaleTerm> terms{{positive_halves(scales.shape(), leading), 1 / gain}};
  if (leading == values) return terms;
  for (size_t i = 0; i < values.size(); ++i) values[i] = (values[i] - leading[i]) * kRestGain;
  terms.push_back({positive_halves(scales.shape(), values), 1 / (gain * kRestGain)});
  return terms;
}

Tensor block_offsets(const BlockWeights& weights, bool is_exact) {
  if (weights.is_symmetric() && !is_split(weights)) return {};
  const float shift = is_split(weights) ? (kHighHalfWorth + 1) * 8 : static_cast<float>(weights.middle_code());
  const std::vector<float> scales = weights.scales().floats();
  std::vector<float> offsets = weights.float_zero_points().floats();
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = (shift - offsets[i]) * scales[i];
  const bool may_be_half = !is_exact && weights.blocks() > 1 && gain_for(offsets) == 1;
  return Tensor::of(weights.scales().shape(), offsets).cast(may_be_half ? DType::float16 : DType::float32);
}

}  // namespace opfit::tflite::patterns
