#pragma once

#include <limits>

#include "graph/attributes.h"
#include "graph/node.h"

namespace opfit {

// A histogram with logarithmic bins, 32 for each power of two. It needs no range in advance, and two merge exactly.
class Histogram {
 public:
  static constexpr int kBins = 2 * 48 * 32;  // both signs of 2^-24 to 2^24; the end bins take the rest

  struct Bin {
    float value;
    double count;
  };

  // Appends the bin of each value, but for the zeros, which are not counted.
  static void append_bins(std::span<const float> values, std::vector<uint16_t>& bins);

  void merge(const Histogram& other);
  // Counts the values below `floor`, which is not positive, as `floor`.
  void clamp_below(float floor);
  std::vector<Bin> filled_bins() const;  // without the zeros, which every range holds exactly

  std::vector<double> counts = std::vector<double>(kBins);
};

// The calibration statistics of one value. Channels lie along its last axis, and a row has one value for each.
struct Statistics {
  static constexpr float kNothing = std::numeric_limits<float>::infinity();

  static Statistics of_all(const Tensor& values);  // as one channel

  void merge(const Statistics& other);
  void merge_channels(const Floats& lows, const Floats& highs, const std::vector<double>& sums,
                      const std::vector<double>& squares);
  void scale_channels(const Floats& factors);  // which are positive; the histogram stays as it is

  bool is_finite() const { return low <= high && low > -kNothing && high < kNothing && !has_nan; }
  size_t channels() const { return channel_low.size(); }
  float reach(size_t channel) const { return std::max(-channel_low[channel], channel_high[channel]); }
  double mean(size_t channel) const { return channel_sum[channel] / rows; }
  double power(size_t channel) const { return channel_squares[channel] / rows; }

  float low = kNothing;
  float high = -kNothing;
  float least_peak = kNothing;  // the smallest of the rows' maxima
  bool has_nan = false;
  double rows = 0;
  Floats channel_low, channel_high;
  std::vector<double> channel_sum, channel_squares;
  Histogram histogram;
};

using Observations = ValueMap<Statistics>;

// Sums of squares of a signal and of its error.
struct Noise {
  double signal = 0;
  double error = 0;

  void add(const Tensor& expected, const Tensor& got);
  double decibels() const;
};

}  // namespace opfit
