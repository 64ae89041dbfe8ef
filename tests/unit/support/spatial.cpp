#include "support/spatial.h"

#include <algorithm>

namespace opfit::testing {

WindowCase WindowCase::draw(Random& random, int64_t most_spare_cells) {
  const int rank = random.one_of({1, 2, 2, 2, 3});
  WindowCase drawn{.window = {random.sizes(rank, 1, 3), random.sizes(rank, 1, 2)},
                   .kernel = random.sizes(rank, 1, 3),
                   .channels_last = random.chance()};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t before = random.between(0, drawn.kernel[axis] - 1);
    const int64_t after = random.between(0, drawn.kernel[axis] - 1);
    drawn.window.before.emplace_back(before);
    drawn.window.after.emplace_back(after);
    const int64_t span = (drawn.kernel[axis] - 1) * drawn.window.dilations[axis] + 1;
    const int64_t spare = random.between(0, axis == rank - 1 ? most_spare_cells : 3);
    drawn.sizes.push_back(std::max(span - before - after, drawn.window.dilations[axis]) + spare);
  }
  return drawn;
}

Ints WindowCase::image_shape(int64_t batch, int64_t channels) const {
  return to_ints(spatial_shape(batch, channels, to_shape(sizes), channels_last));
}

Ints WindowCase::weight_shape(int64_t first, int64_t channels) const {
  return to_ints(spatial_shape(first, channels, to_shape(kernel), channels_last));
}

}  // namespace opfit::testing
