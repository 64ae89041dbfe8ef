#include <algorithm>

#include "formats/common/suppression.h"
#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

Outcome import_non_max_suppression(Builder& b, const Node& n) {
  Value boxes = n.input(0);
  require_rank(boxes, 3);
  if (n.attributes.flag("center_point_box")) boxes = corners_of(b, b.slice(boxes, 2, 0, 2), b.slice(boxes, 2, 2, 2));
  const Dim most = given_input(n, 2) ? single_dim(b, n.input(2)) : 0;
  const Value overlap = given_input(n, 3) ? n.input(3) : b.scalar(0);
  return suppress(b, boxes, n.input(1), most, overlap, given_input(n, 4));
}

Outcome import_roi_align(Builder& b, const Node& n) {
  const bool half_pixel =
      n.version >= 16 && choice(n, "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  return b.add(RoiAlign{.fn = choice(n, "mode", {"avg", "max"}) == 0 ? PoolFn::average : PoolFn::max,
                        .height = positive_attribute(n, "output_height", 1),
                        .width = positive_attribute(n, "output_width", 1),
                        .sampling_ratio = n.attributes.integer("sampling_ratio", 0),
                        .spatial_scale = static_cast<float>(n.attributes.number("spatial_scale", 1)),
                        .half_pixel = half_pixel},
               n.inputs);
}

}  // namespace

CheckedConverters detection_ops() {
  return {
      {"NonMaxSuppression", import_non_max_suppression, "center_point_box"},
      {"RoiAlign", import_roi_align,
       "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
  };
}

}  // namespace opfit::onnx::importing
