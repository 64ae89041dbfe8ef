#pragma once

#include "ops/spatial.h"

namespace opfit {

// Finds the input cells that a sliding window covers. A cell is a position in the input, a place is one in the output,
// and a tap is one in the kernel. All are numbered in row-major order.
class WindowCells {
 public:
  // `image` and `places` are the spatial sizes of the input and the output.
  WindowCells(const Window& window, const Ints& kernel, const Ints& image, const Ints& places);

  int64_t taps() const { return taps_; }
  int64_t cells() const { return cells_; }
  int64_t places() const { return places_; }
  // Writes one cell for each tap, or -1 where the tap lies in the padding.
  void at(int64_t place, int64_t* cells) const;

 private:
  struct Axis {
    int64_t size, places, kernel, stride, dilation, before;
  };
  std::vector<Axis> axes_;
  int64_t taps_, cells_, places_;
};

// These convert between an op's own layout and [N, spatial..., C].
Tensor with_channels_last(const Tensor& x, bool channels_last);
Tensor in_layout(const Tensor& channels_last_tensor, bool channels_last);
Ints shape_with_channels_last(const Type& type, bool channels_last);
Ints inner_sizes(const Ints& shape);  // all but the first and the last

}  // namespace opfit
