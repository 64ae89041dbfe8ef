#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "quantize/statistics.h"

namespace opfit {
namespace {

constexpr int kHalf = Histogram::kBins / 2;
constexpr int kDroppedBits = 23 - 5;
constexpr int kFirstCode = (127 - 24) << 5;

void add_rows(const float* __restrict values, int64_t rows, int64_t width, Statistics& into) {
  constexpr int64_t kBlock = 256;  // rows that are summed in float32
  Floats sums(width);
  Floats squares(width);
  for (int64_t first = 0; first < rows; first += kBlock) {
    float* __restrict low = into.channel_low.data();
    float* __restrict high = into.channel_high.data();
    float* __restrict sum = sums.data();
    float* __restrict square = squares.data();
    for (int64_t row = first; row < std::min(first + kBlock, rows); ++row) {
      for (int64_t c = 0; c < width; ++c) {
        const float x = values[row * width + c];
        low[c] = x < low[c] ? x : low[c];
        high[c] = x > high[c] ? x : high[c];
        sum[c] += x;
        square[c] += x * x;
      }
    }
    for (int64_t c = 0; c < width; ++c) {
      into.channel_sum[c] += std::exchange(sum[c], 0);
      into.channel_squares[c] += std::exchange(square[c], 0);
    }
  }
}

}  // namespace

void Histogram::add(std::span<const float> values) {
  // Runs of one value, such as a Relu's zeros, would wait on a single counter.
  constexpr size_t kLanes = 4;
  constexpr size_t kBlock = 1024;
  std::vector<uint32_t> lanes(kLanes * kBins);
  std::array<int32_t, kBlock> codes{};
  for (size_t first = 0; first < values.size(); first += kBlock) {
    const size_t count = std::min(kBlock, values.size() - first);
    for (size_t i = 0; i < count; ++i) {
      const auto bits = std::bit_cast<int32_t>(values[first + i]);
      codes[i] = std::clamp(((bits & 0x7FFFFFFF) >> kDroppedBits) - kFirstCode, 0, kHalf - 1) + (bits < 0 ? kHalf : 0);
    }
    for (size_t i = 0; i < count; ++i) ++lanes[codes[i] * kLanes + i % kLanes];
  }
  for (size_t i = 0; i < lanes.size(); ++i) counts[i / kLanes] += lanes[i];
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
