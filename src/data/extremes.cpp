#include "data/extremes.h"

#include <cmath>

namespace opfit {
namespace {

template <class T>
Extremes extremes_among(std::span<const T> values) {
  T lowest = values[0];
  T highest = values[0];
  size_t highest_at = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] >= lowest && values[i] <= highest) [[likely]]
      continue;
    if (std::isnan(values[i])) return {values[i], values[i], static_cast<int64_t>(i)};
    if (values[i] < lowest) lowest = values[i];
    if (values[i] > highest) highest = values[highest_at = i];
  }
  return {lowest, highest, static_cast<int64_t>(highest_at)};
}

}  // namespace

Extremes extremes_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::float32) return extremes_among(tensor.values<float>());
  return extremes_among(tensor.cast(DType::float64).values<double>());
}

}  // namespace opfit
