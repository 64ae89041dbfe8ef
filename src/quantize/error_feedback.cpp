#include "quantize/error_feedback.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace opfit {
namespace {

// Added to the diagonal, so that no weight moves far because its input happened to be quiet in calibration.
constexpr double kDamping = 0.01;  // of the diagonal's mean
// Correlations that were estimated from few rows are mostly chance.
constexpr double kDoubt = 0.1;  // of each diagonal element, where there are as many rows as inputs

void add_multiple(const float* __restrict values, float factor, size_t count, float* __restrict sums) {
  for (size_t i = 0; i < count; ++i) sums[i] += factor * values[i];
}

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
  for (int64_t k = size - 1; k > 0; --k) {
    const float* pivot_row = &h[k * size];
    for (int64_t i = 0; i < k; ++i) {
      shares_[i * size + k] = pivot_row[i] / pivot_row[k];
      add_multiple(pivot_row, -shares_[i * size + k], i + 1, &h[i * size]);
    }
  }
}

void ErrorFeedback::pass_on(size_t turn, float error, float* moves) const {
  const size_t next = turn + 1;
  add_multiple(shares_.data() + turn * order_.size() + next, error, order_.size() - next, moves + next);
}

}  // namespace opfit
