#include "quantize/error_feedback.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/simd.h"

namespace opfit {
namespace {

// Added to the diagonal, so that no weight moves far because its input happened to be quiet in calibration.
constexpr double kDamping = 0.01;  // of the diagonal's mean
// Correlations that were estimated from few rows are mostly chance.
constexpr double kDoubt = 0.1;  // of each diagonal element, where there are as many rows as inputs

}  // namespace

// The output's error is e' H e. With H = U D U' and U unit upper triangular, that is the sum of D[k] * (U' e)[k]^2, and
// each term is least if weight k is first moved by the earlier errors times column k of U.
ErrorFeedback::ErrorFeedback(std::span<const float> moments, int64_t size, double rows)
    : order_(size), shares_(size * size) {
  std::iota(order_.begin(), order_.end(), 0);
  const auto power = [&](int64_t i) { return moments[i * size + i]; };
  const auto count = static_cast<double>(size);
  double mean = 0;
  for (int64_t i = 0; i < size; ++i) mean += power(i) / count;
  if (!std::isnormal(static_cast<float>(mean))) return;
  std::ranges::stable_sort(order_, std::greater{}, power);

  std::vector<float> h(size * size);  // only its lower triangle is used
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j) h[i * size + j] = moments[order_[i] * size + order_[j]] / static_cast<float>(mean);
    h[i * size + i] += static_cast<float>(kDamping + kDoubt * count / rows * h[i * size + i]);
  }
  const auto add_multiple = engine::simd().add_multiple;
  for (int64_t k = size - 1; k > 0; --k) {
    const float* pivot_row = &h[k * size];
    for (int64_t i = 0; i < k; ++i) {
      shares_[i * size + k] = pivot_row[i] / pivot_row[k];
      add_multiple(pivot_row, -shares_[i * size + k], i + 1, &h[i * size]);
    }
  }
}

// The shares of the turns so far are 0. Starting among them keeps vectors where the last call stored them.
void ErrorFeedback::pass_on(size_t turn, float error, float* moves) const {
  const int64_t first = static_cast<int64_t>(turn + 1) / engine::kMostLanes * engine::kMostLanes;
  engine::simd().add_multiple(shares_.data() + turn * order_.size() + first, error, size() - first, moves + first);
}

}  // namespace opfit
