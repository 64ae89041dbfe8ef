#pragma once

#include "ops/spatial.h"

namespace opfit {

// (boxes [B, N, 4] as two opposite corners, scores [B, C, N]) -> int64[count, 3] of (batch, class, box), sorted by
// batch, then class, then descending score, with ties to the lower box index. A box needs a score above
// `score_threshold`, and is dropped if its IoU with a selected box is above `iou_threshold`. An optional third input, a
// float scalar, takes the place of `iou_threshold`.
struct NonMaxSuppression {
  static const OpInfo info;
  int64_t max_per_class = 0;
  float iou_threshold = 0;
  float score_threshold = 0;  // may be minus infinity
  Dim count = Dim::symbol();

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

// (x [N, C, H, W], boxes [R, 4] as x1, y1, x2, y2, batch indices [R]) -> [R, C, height, width], as in ONNX.
struct RoiAlign {
  static const OpInfo info;
  PoolFn fn = PoolFn::average;
  int64_t height = 1;
  int64_t width = 1;
  int64_t sampling_ratio = 0;
  float spatial_scale = 1;
  bool half_pixel = true;

  Type infer(const Types& in) const;
  Tensor run(const Tensors& in, const Type& out) const;
};

}  // namespace opfit
