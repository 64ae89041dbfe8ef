#include "quantize/summary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "engine/simd.h"

namespace opfit {
namespace {

constexpr float kNothing = Statistics::kNothing;
constexpr int64_t kRun = 16;         // a sample is made of runs of this many values, a cache line each
constexpr int64_t kLeastStride = 4;  // a smaller tensor is counted in full
constexpr int64_t kLargestStride = 64;

// Values that are evenly spread over a tensor, and the range that holds nearly all of them. A small tensor has none.
struct Sample {
  // The distance between runs shares no factor with the width, and their start moves with the seed, so that they visit
  // every channel and place.
  Sample(std::span<const float> all, int64_t width, int64_t size, uint64_t seed) {
    if (std::ssize(all) / size < kLeastStride) return;
    int64_t step = std::min(std::ssize(all) / size, kLargestStride) * kRun;
    while (std::gcd(step, width) != 1) --step;
    constexpr uint64_t kLargePrime = 2654435761;
    all = all.subspan(static_cast<size_t>(seed * kLargePrime % step));
    values.resize(((std::ssize(all) - kRun) / step + 1) * kRun);
    for (int64_t run = 0; run * kRun < std::ssize(values); ++run)
      std::memcpy(&values[run * kRun], &all[run * step], kRun * sizeof(float));
    find_range();
  }

  // What each quarter of the runs reaches. So an outlier that was picked by chance does not stand for many.
  void find_range() {
    constexpr int64_t kWidth = 4 * kRun;
    std::array<float, kWidth> lows{}, highs{}, unused{};
    lows.fill(kNothing);
    highs.fill(-kNothing);
    engine::simd().total_columns(values.data(), std::ssize(values) / kWidth, kWidth,
                                 {lows.data(), highs.data(), unused.data(), unused.data()});
    for (int64_t first = 0; first < kWidth; first += kRun) {
      low = std::max(low, std::ranges::min(std::span(lows).subspan(first, kRun)));
      high = std::min(high, std::ranges::max(std::span(highs).subspan(first, kRun)));
    }
  }

  Floats within_range() const {
    Floats kept(values.size() + engine::kMostLanes);
    kept.resize(engine::simd().copy_within(values.data(), std::ssize(values), low, high, kept.data()));
    return kept;
  }

  Floats values;
  float low = -kNothing;
  float high = kNothing;
};

// The totals of each channel. Short rows are taken several at a time, as one line, so that vectors are full.
class Totals {
 public:
  explicit Totals(int64_t width)
      : width_(width),
        length_(width * std::max<int64_t>(kShortestLine / width, 1)),
        lows_(length_, kNothing),
        highs_(length_, -kNothing),
        recent_sums_(length_),
        recent_squares_(length_),
        sums_(length_),
        squares_(length_) {}

  int64_t block_size() const { return kLinesAtOnce * length_; }

  // Takes whole rows, and at most block_size() values. Copies those beyond the sample's range to `unusual`, and counts
  // them.
  int64_t add(std::span<const float> block, const Sample& sample, float* unusual) {
    engine::ColumnTotals totals{lows_.data(), highs_.data(), recent_sums_.data(), recent_squares_.data(), sample.low,
                                sample.high,  unusual};
    const int64_t lines = std::ssize(block) / length_;
    int64_t found = vectors_.total_columns(block.data(), lines, length_, totals);
    totals.unusual += found;
    found += vectors_.total_columns(block.data() + lines * length_, 1, std::ssize(block) % length_, totals);
    if (++blocks_ % kBlocksInFloat32 == 0) widen();
    return found;
  }

  void finish(Floats& lows, Floats& highs, std::vector<double>& sums, std::vector<double>& squares) && {
    widen();
    lows = folded(std::move(lows_), [](float a, float b) { return std::min(a, b); });
    highs = folded(std::move(highs_), [](float a, float b) { return std::max(a, b); });
    sums = folded(std::move(sums_), std::plus());
    squares = folded(std::move(squares_), std::plus());
  }

 private:
  static constexpr int64_t kShortestLine = 256;
  static constexpr int64_t kLinesAtOnce = 8;
  static constexpr int64_t kBlocksInFloat32 = 32;

  void widen() {
    for (int64_t i = 0; i < length_; ++i) sums_[i] += std::exchange(recent_sums_[i], 0.0F);
    for (int64_t i = 0; i < length_; ++i) squares_[i] += std::exchange(recent_squares_[i], 0.0F);
  }

  template <class T, class Fold>
  std::vector<T> folded(std::vector<T> line, Fold fold) const {
    for (int64_t first = width_; first < length_; first += width_) {
      for (int64_t c = 0; c < width_; ++c) line[c] = fold(line[c], line[first + c]);
    }
    line.resize(width_);
    return line;
  }

  const engine::Simd& vectors_ = engine::simd();
  int64_t width_, length_;
  int64_t blocks_ = 0;
  Floats lows_, highs_, recent_sums_, recent_squares_;
  std::vector<double> sums_, squares_;
};

}  // namespace

Summary::Summary(const Tensor& tensor, bool by_channel, int64_t sample_size, uint64_t seed) : by_channel_(by_channel) {
  if (tensor.count() == 0) return;
  const std::span<const float> values = tensor.values<float>();
  const int64_t count = std::ssize(values);
  const int64_t width = tensor.rank() == 0 ? 1 : tensor.shape().back();
  rows_ = count / width;
  const Sample sample(values, width, sample_size, seed);

  // From the end, which was written last and is still in the cache.
  Totals totals(width);
  const int64_t block_size = totals.block_size();
  Floats unusual(sample.values.empty() ? 0 : 2 * std::min(block_size, count) + engine::kMostLanes);
  int64_t waiting = 0;
  for (int64_t first = (count - 1) / block_size * block_size; first >= 0; first -= block_size) {
    waiting += totals.add(values.subspan(first, std::min(block_size, count - first)), sample, unusual.data() + waiting);
    if (waiting < block_size && first > 0) continue;
    Histogram::append_bins(std::span(unusual).first(std::exchange(waiting, 0)), counted_);
  }
  std::move(totals).finish(lows_, highs_, sums_, squares_);

  if (sample.values.empty()) {
    Histogram::append_bins(values, counted_);
  } else {
    Histogram::append_bins(sample.within_range(), sampled_);
    sample_weight_ = static_cast<double>(count) / static_cast<double>(sample.values.size());
  }
  if (by_channel) return;

  lows_ = Floats{std::ranges::min(lows_)};
  highs_ = Floats{std::ranges::max(highs_)};
  sums_ = std::vector<double>();
  squares_ = std::vector{std::accumulate(squares_.begin(), squares_.end(), 0.0)};
  for (auto row = values.begin(); row != values.end(); row += width) {
    least_peak_ = std::min(least_peak_, *std::max_element(row, row + width));
  }
}

void Summary::add_to(Statistics& statistics) const {
  if (rows_ == 0) return;
  statistics.low = std::min(statistics.low, std::ranges::min(lows_));
  statistics.high = std::max(statistics.high, std::ranges::max(highs_));
  statistics.least_peak = std::min(statistics.least_peak, least_peak_);
  statistics.has_nan = statistics.has_nan || std::ranges::any_of(squares_, [](double sum) { return std::isnan(sum); });
  statistics.rows += static_cast<double>(rows_);
  for (const uint16_t bin : counted_) statistics.histogram.counts[bin] += 1;
  for (const uint16_t bin : sampled_) statistics.histogram.counts[bin] += sample_weight_;
  if (by_channel_) statistics.merge_channels(lows_, highs_, sums_, squares_);
}

}  // namespace opfit
