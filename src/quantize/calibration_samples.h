#pragma once

#include "graph/tensor.h"

namespace opfit {

// The samples that calibrated a model: real values, in the layout of its inputs.
struct CalibrationSamples {
  size_t count = 0;
  std::function<Tensors(size_t)> at;
};

}  // namespace opfit
