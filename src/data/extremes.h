#pragma once

#include "graph/tensor.h"

namespace opfit {

struct Extremes {
  double lowest = 0;
  double highest = 0;
  int64_t highest_at = 0;  // the first such flat index
};

// Of its stored values, of which there must be some. As in NumPy, a NaN is both the lowest and the highest.
Extremes extremes_of(const Tensor& tensor);

}  // namespace opfit
