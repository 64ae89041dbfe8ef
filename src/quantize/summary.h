#pragma once

#include "quantize/statistics.h"

namespace opfit {

// What one tensor adds to a value's statistics. It is made while the tensor is in the cache, and added later.
class Summary {
 public:
  static constexpr int64_t kEveryValue = INT64_MAX;

  Summary() = default;  // of an empty tensor
  // Of a large tensor, the histogram counts the values at both ends one by one, since they decide where a range is
  // clipped. Those between are estimated from about `sample_size` or more, which `seed` chooses. All else is exact.
  Summary(const Tensor& tensor, bool by_channel, int64_t sample_size = kEveryValue, uint64_t seed = 0);

  void add_to(Statistics& statistics) const;

 private:
  using Bins = std::vector<uint16_t>;

  int64_t rows_ = 0;
  bool by_channel_ = false;
  float least_peak_ = Statistics::kNothing;
  Floats lows_, highs_;  // these four for each channel, if that was asked for
  std::vector<double> sums_, squares_;
  Bins counted_, sampled_;
  double sample_weight_ = 0;  // how many values each of `sampled_` stands for
};

}  // namespace opfit
