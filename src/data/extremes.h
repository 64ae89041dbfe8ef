#pragma once

#include "graph/tensor.h"

namespace opfit {

struct Extremes {
  double lowest = 0;
  double highest = 0;
  int64_t highest_at = 0;  // the first such flat index
};

Extremes extremes_of(const Tensor& tensor);  // of its stored values, of which there must be some

}  // namespace opfit
