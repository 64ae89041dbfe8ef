#include "passes/shuffle.h"

#include "ops/spatial.h"

namespace opfit {

Shuffle depth_to_space_shuffle(const Shape& deep, int64_t block, BlockOrder order, bool channels_last) {
  const Shape sizes = spatial_part(deep, channels_last);
  const Dim n = deep[0];
  const Dim c = floor_div(channel_count(deep, channels_last), block * block);
  const Dim h = sizes[0];
  const Dim w = sizes[1];
  if (channels_last && order == BlockOrder::dcr) return {{n, h, w, block, block, c}, {0, 1, 3, 2, 4, 5}};
  if (channels_last) return {{n, h, w, c, block, block}, {0, 1, 4, 2, 5, 3}};
  if (order == BlockOrder::dcr) return {{n, block, block, c, h, w}, {0, 3, 4, 1, 5, 2}};
  return {{n, c, block, block, h, w}, {0, 1, 4, 2, 5, 3}};
}

}  // namespace opfit
