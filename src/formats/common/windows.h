#pragma once

#include "ops/builder.h"

// Layers with a sliding window that ONNX and IR have, and core lacks. Channels come first.
namespace opfit {

// For each window, the index of its first largest element among the axes of `x` from `first_axis` (0 to 2) on.
Value max_indices(Builder& b, Value x, const Ints& kernel, const Window& window, int first_axis,
                  bool column_major = false);

struct Deformation {
  Value offsets;
  Value mask;  // may be null
  int64_t groups = 1;
};

// What lies outside the image is zero. The bias may be null.
Value deformed_convolution(Builder& b, const Conv& op, Value x, Value weights, Value bias, const Deformation& by);

}  // namespace opfit
