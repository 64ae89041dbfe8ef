#pragma once

#include "graph/tensor.h"

namespace opfit {

struct Extremes {
  double lowest = 0;
  double highest = 0;
  int64_t highest_at = 0;  // the first such flat index
};

// The extremes of the stored values; the tensor must not be empty. As in NumPy, a NaN is both lowest and highest.
Extremes extremes_of(const Tensor& tensor);

}  // namespace opfit
