#include "formats/common/suppression.h"
#include "formats/common/windows.h"
#include "formats/torch/import/call.h"

// torchvision's own ops.
namespace opfit::torch {
namespace {

Outcome import_nms(Builder& b, Call& c) {
  const Value boxes = c.tensor("dets");
  const Value rows = suppress(b, b.with_rank(boxes, 3), b.with_rank(c.tensor("scores"), 3), boxes.dim(0),
                              b.scalar(c.number("iou_threshold")), {});
  return b.pick(rows, 1, 2);
}

// Each region is a picture's index and two corners.
Outcome import_roi_align(Builder& b, Call& c) {
  const Value regions = c.tensor("rois");
  const RoiAlign op{.height = c.integer("pooled_height"),
                    .width = c.integer("pooled_width"),
                    .sampling_ratio = std::max<int64_t>(c.integer("sampling_ratio"), 0),
                    .spatial_scale = static_cast<float>(c.number("spatial_scale")),
                    .half_pixel = c.flag("aligned")};
  return b.add(op, {c.self(), b.slice(regions, 1, 1, 4), b.cast(b.pick(regions, 1, 0), DType::int64)});
}

Outcome import_deformable_convolution(Builder& b, Call& c) {
  const Shape padding{c.size("pad_h"), c.size("pad_w")};
  const Window window{{c.integer("stride_h"), c.integer("stride_w")},
                      {c.integer("dilation_h"), c.integer("dilation_w")},
                      padding,
                      padding};
  const Value mask = c.tensor("mask");
  return deformed_convolution(b, {window, c.integer("groups")}, c.self(), c.tensor("weight"), c.tensor("bias"),
                              {c.tensor("offset"), c.flag("use_mask") ? mask : Value(), c.integer("offset_groups")});
}

}  // namespace

Converters detection_ops() {
  return {
      {"torchvision.deform_conv2d", import_deformable_convolution},
      {"torchvision.nms", import_nms},
      {"torchvision.roi_align", import_roi_align},
  };
}

}  // namespace opfit::torch
