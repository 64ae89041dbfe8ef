#pragma once

#include "ops/spatial.h"
#include "support/random.h"

namespace opfit::testing {

// A sliding window, with an image that it fits.
struct WindowCase {
  Window window;
  Ints kernel, sizes;
  bool channels_last = false;

  static WindowCase draw(Random& random, int64_t most_spare_cells = 4);
  Ints image_shape(int64_t batch, int64_t channels) const;
  Ints weight_shape(int64_t first, int64_t channels) const;
};

}  // namespace opfit::testing
