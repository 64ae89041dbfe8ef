#include "quantize/statistics.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace opfit {
namespace {

constexpr int kHalf = Histogram::kBins / 2;
constexpr int kDroppedBits = 23 - 5;
constexpr int kFirstCode = (127 - 24) << 5;

// Several rows at once, so that the four totals are loaded and stored less often.
template <int kRows>
void add_some_rows(const float* __restrict values, int64_t width, float* __restrict lows, float* __restrict highs,
                   float* __restrict sums, float* __restrict squares) {
  for (int64_t c = 0; c < width; ++c) {
    float low = lows[c], high = highs[c], sum = sums[c], square = squares[c];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const float x = values[row * width + c];
      low = x < low ? x : low;
      high = x > high ? x : high;
      sum += x;
      square += x * x;
    }
    lows[c] = low;
    highs[c] = high;
    sums[c] = sum;
    squares[c] = square;
  }
}

void add_rows(const float* values, int64_t rows, int64_t width, Statistics& into) {
  constexpr int64_t kBlock = 256;  // rows that are summed in float32
  constexpr int kAtOnce = 4;
  Floats sums(width);
  Floats squares(width);
  float* lows = into.channel_low.data();
  float* highs = into.channel_high.data();
  for (int64_t row = 0; row < rows;) {
    const int64_t end = std::min(row + kBlock, rows);
    for (; row + kAtOnce <= end; row += kAtOnce)
      add_some_rows<kAtOnce>(values + row * width, width, lows, highs, sums.data(), squares.data());
    for (; row < end; ++row) add_some_rows<1>(values + row * width, width, lows, highs, sums.data(), squares.data());
    for (int64_t c = 0; c < width; ++c) {
      into.channel_sum[c] += std::exchange(sums[c], 0);
      into.channel_squares[c] += std::exchange(squares[c], 0);
    }
  }
}

// The histogram bin of a value. Computed in int16, for which even SSE2 has a vector minimum and maximum.
int16_t bin_of(float value) {
  const auto code = static_cast<int16_t>(std::bit_cast<int32_t>(value) >> kDroppedBits);
  const auto magnitude = static_cast<int16_t>((code & (0x7FFFFFFF >> kDroppedBits)) - kFirstCode);
  const int16_t above_zero = magnitude < 0 ? int16_t{0} : magnitude;
  const int16_t bin = above_zero < kHalf - 1 ? above_zero : int16_t{kHalf - 1};
  return static_cast<int16_t>(bin + ((code >> 15) & kHalf));
}

}  // namespace

void Histogram::add(std::span<const float> values) {
  // Several sets of counters, or a run of equal values, such as a Relu's zeros, would stall on one counter.
  constexpr size_t kLanes = 4;
  constexpr size_t kBlock = 256;
  std::vector<uint32_t> counters(kLanes * kBins);
  std::array<uint16_t, kBlock> firsts{};
  for (; values.size() >= kBlock; values = values.subspan(kBlock)) {
    for (size_t i = 0; i < kBlock; ++i) firsts[i] = bin_of(values[i]) * kLanes;
    for (size_t i = 0; i < kBlock; i += kLanes) {
#pragma GCC unroll 4
      for (size_t lane = 0; lane < kLanes; ++lane) ++counters[firsts[i + lane] + lane];
    }
  }
  for (const float value : values) ++counters[bin_of(value) * kLanes];
  for (int bin = 0; bin < kBins; ++bin) {
    const uint32_t* first = counters.data() + bin * kLanes;
    counts[bin] += std::accumulate(first, first + kLanes, 0U);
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
  Statistics all;
  all.add(values.reshaped({values.count(), 1}), true);
  return all;
}

void Statistics::add(const Tensor& tensor, bool by_channel) {
  if (tensor.count() == 0) return;
  const std::span<const float> values = tensor.values<float>();
  const int64_t width = tensor.rank() == 0 ? 1 : tensor.shape().back();
  histogram.add(values);

  Statistics part;
  part.channel_low.assign(width, kNothing);
  part.channel_high.assign(width, -kNothing);
  part.channel_sum.resize(width);
  part.channel_squares.resize(width);
  const int64_t row_count = tensor.count() / width;
  add_rows(values.data(), row_count, width, part);
  part.rows = static_cast<double>(row_count);
  part.low = *std::min_element(part.channel_low.begin(), part.channel_low.end());
  part.high = *std::max_element(part.channel_high.begin(), part.channel_high.end());
  part.has_nan =
      std::any_of(part.channel_squares.begin(), part.channel_squares.end(), [](double sum) { return std::isnan(sum); });
  if (!by_channel) {
    part.channel_low.clear();
    for (auto row = values.begin(); row != values.end(); row += width) {
      part.least_peak = std::min(part.least_peak, *std::max_element(row, row + width));
    }
  }
  merge(part);
}

void Statistics::merge(const Statistics& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  least_peak = std::min(least_peak, other.least_peak);
  has_nan = has_nan || other.has_nan;
  rows += other.rows;
  histogram.merge(other.histogram);
  if (other.channel_low.empty()) return;
  channel_low.resize(other.channels(), kNothing);
  channel_high.resize(other.channels(), -kNothing);
  channel_sum.resize(other.channels());
  channel_squares.resize(other.channels());
  for (size_t c = 0; c < channels(); ++c) {
    channel_low[c] = std::min(channel_low[c], other.channel_low[c]);
    channel_high[c] = std::max(channel_high[c], other.channel_high[c]);
    channel_sum[c] += other.channel_sum[c];
    channel_squares[c] += other.channel_squares[c];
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
