#include "quantize/statistics.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "engine/simd.h"
#include "quantize/summary.h"

namespace opfit {
namespace {

constexpr int kHalf = Histogram::kBins / 2;
constexpr int kDroppedBits = 23 - 5;
constexpr int kFirstCode = (127 - 24) << 5;

// The histogram bin of a value. Computed in int16, for which even SSE2 has a vector minimum and maximum.
int16_t bin_of(float value) {
  const auto code = static_cast<int16_t>(std::bit_cast<int32_t>(value) >> kDroppedBits);
  const auto magnitude = static_cast<int16_t>((code & (0x7FFFFFFF >> kDroppedBits)) - kFirstCode);
  const int16_t above_zero = magnitude < 0 ? int16_t{0} : magnitude;
  const int16_t bin = above_zero < kHalf - 1 ? above_zero : int16_t{kHalf - 1};
  return static_cast<int16_t>(bin + ((code >> 15) & kHalf));
}

}  // namespace

// A Relu's many zeros would all wait for one counter.
void Histogram::append_bins(std::span<const float> values, std::vector<uint16_t>& bins) {
  constexpr int64_t kAtOnce = 1024;
  constexpr float kAny = Statistics::kNothing;
  std::array<float, kAtOnce + engine::kMostLanes> kept;
  for (int64_t first = 0; first < std::ssize(values); first += kAtOnce) {
    const int64_t count = std::min(kAtOnce, std::ssize(values) - first);
    const int64_t copied = engine::simd().copy_within(&values[first], count, -kAny, kAny, kept.data());
    const int64_t end = std::ssize(bins);
    bins.resize(end + copied);
    for (int64_t i = 0; i < copied; ++i) bins[end + i] = bin_of(kept[i]);
  }
}

void Histogram::clamp_below(float floor) {
  const int last = bin_of(-std::abs(floor));
  for (int bin = last + 1; bin < kBins; ++bin) counts[last] += std::exchange(counts[bin], 0);
}

void Histogram::merge(const Histogram& other) {
  for (int bin = 0; bin < kBins; ++bin) counts[bin] += other.counts[bin];
}

std::vector<Histogram::Bin> Histogram::filled_bins() const {
  std::vector<Bin> bins;
  for (int bin = 0; bin < kBins; ++bin) {
    if (counts[bin] == 0 || bin % kHalf == 0) continue;
    const auto middle = std::bit_cast<float>((bin % kHalf + kFirstCode) << kDroppedBits | 1 << (kDroppedBits - 1));
    bins.push_back({bin < kHalf ? middle : -middle, counts[bin]});
  }
  return bins;
}

Statistics Statistics::of_all(const Tensor& values) {
  constexpr int64_t kSampleSize = 1 << 16;
  Statistics all;
  Summary(values.reshaped({values.count(), 1}), true, kSampleSize).add_to(all);
  return all;
}

void Statistics::merge(const Statistics& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  least_peak = std::min(least_peak, other.least_peak);
  has_nan = has_nan || other.has_nan;
  rows += other.rows;
  histogram.merge(other.histogram);
  if (other.channels() > 0)
    merge_channels(other.channel_low, other.channel_high, other.channel_sum, other.channel_squares);
}

void Statistics::merge_channels(const Floats& lows, const Floats& highs, const std::vector<double>& sums,
                                const std::vector<double>& squares) {
  channel_low.resize(lows.size(), kNothing);
  channel_high.resize(lows.size(), -kNothing);
  channel_sum.resize(lows.size());
  channel_squares.resize(lows.size());
  for (size_t c = 0; c < lows.size(); ++c) {
    channel_low[c] = std::min(channel_low[c], lows[c]);
    channel_high[c] = std::max(channel_high[c], highs[c]);
    channel_sum[c] += sums[c];
    channel_squares[c] += squares[c];
  }
}

void Statistics::scale_channels(const Floats& factors) {
  for (size_t c = 0; c < channels(); ++c) {
    channel_low[c] *= factors[c];
    channel_high[c] *= factors[c];
    channel_sum[c] *= factors[c];
    channel_squares[c] *= factors[c] * factors[c];
  }
  low = std::ranges::min(channel_low);
  high = std::ranges::max(channel_high);
}

void Noise::add(const Tensor& expected, const Tensor& got) {
  const Floats want = expected.floats();
  const Floats have = got.shape() == expected.shape() ? got.floats() : Floats(want.size());
  for (size_t i = 0; i < want.size(); ++i) {
    if (!std::isfinite(want[i])) continue;
    const double difference = std::isfinite(have[i]) ? static_cast<double>(want[i]) - have[i] : want[i];
    signal += static_cast<double>(want[i]) * want[i];
    error += difference * difference;
  }
}

double Noise::decibels() const {
  constexpr double kCeiling = 150;  // beyond float32's own rounding
  return error == 0 ? kCeiling : std::clamp(10 * std::log10(signal / error), -kCeiling, kCeiling);
}

}  // namespace opfit
