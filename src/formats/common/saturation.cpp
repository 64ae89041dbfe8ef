#include "formats/common/saturation.h"

#include <cstdlib>

namespace opfit {

bool can_saturate(const Tensor& weights) {
  if (weights.count() == 0) return false;
  const std::span<const int8_t> values = weights.values<int8_t>();
  const size_t row_length = values.size() / weights.shape().front();
  // With an odd number of channels, some kernels pad each tap and others pair weights across two taps. So every
  // adjacent pair is checked.
  const size_t step = weights.shape().back() % 2 == 0 ? 2 : 1;
  for (size_t row = 0; row < values.size(); row += row_length) {
    for (size_t i = row; i + 1 < row + row_length; i += step) {
      if (std::abs(values[i] + values[i + 1]) > kLargestSafePair) return true;
    }
  }
  return false;
}

bool can_saturate_in_conv(const Tensor& weights, int64_t groups) {
  // A plain depthwise convolution has separate kernels, which widen before they add and so cannot saturate.
  if (groups > 1 && weights.shape().at(0) == groups && weights.shape().at(1) == 1) return false;
  Ints order = axis_range(0, weights.rank());
  order.erase(order.begin() + 1);
  order.push_back(1);
  return can_saturate(weights.transposed(Perm(order)));
}

bool can_saturate_in_product(const Tensor& weights, bool is_transposed) {
  if (weights.count() == 0) return false;
  const int rank = weights.rank();
  const Tensor rows = is_transposed || rank < 2 ? weights : weights.transposed(Perm::swapping(rank, -2, -1));
  const int64_t depth = rows.shape().back();
  return can_saturate(rows.reshaped({rows.count() / depth, depth}));
}

}  // namespace opfit
