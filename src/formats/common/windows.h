#pragma once

#include "ops/builder.h"

// Sliding-window layers that several formats have and core lacks, built from core ops. Channels come first.
namespace opfit {

// MaxPool's indices: for each window, the position of its first maximum, as a flat index into the axes of `x` from
// `first_axis` (0 to 2) on.
Value max_indices(Builder& b, Value x, const Ints& kernel, const Window& window, int first_axis,
                  bool column_major = false);

// Col2Im: adds each column of [N, channels * kernel size, windows] to its window's place in an image of the given
// sizes.
Value columns_to_image(Builder& b, Value columns, const Shape& image, const Ints& kernel, Window window);

struct Deformation {
  Value offsets;
  Value mask;  // may be null
  int64_t groups = 1;
};

// Deformable convolution. Samples outside the image are zero. The bias may be null.
Value deformed_convolution(Builder& b, const Conv& op, Value x, Value weights, Value bias, const Deformation& by);

}  // namespace opfit
