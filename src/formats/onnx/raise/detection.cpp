#include <algorithm>

#include "formats/onnx/raise/mappings.h"
#include "formats/onnx/raise/operands.h"

namespace opfit::onnx::raising {
namespace {

Value corners_from_centers(Builder& b, Value boxes) {
  const Value center = b.slice(boxes, 2, 0, 2);
  const Value half = b.times(b.slice(boxes, 2, 2, 2), 0.5);
  return b.concat({b.minus(center, half), b.plus(center, half)}, 2);
}

Outcome raise_non_max_suppression(Builder& b, const Node& n) {
  require_rank(n.input(0), 3);
  NonMaxSuppression op;
  if (given_input(n, 2)) op.max_per_class = std::max<int64_t>(0, fixed_int(n.input(2), "max_output_boxes_per_class"));
  if (given_input(n, 3)) op.iou_threshold = static_cast<float>(fixed_number(n.input(3), "iou_threshold"));

  Value scores = n.input(1);
  const Value threshold = given_input(n, 4);
  const std::optional<double> least = threshold ? known_scalar(threshold) : std::nullopt;
  op.score_threshold = static_cast<float>(least.value_or(-kInfinity));
  if (threshold && !least) scores = b.select(b.less(b.reshape(threshold, {}), scores), scores, -kInfinity);
  return b.add(op, {n.attributes.flag("center_point_box") ? corners_from_centers(b, n.input(0)) : n.input(0), scores});
}

Outcome raise_roi_align(Builder& b, const Node& n) {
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

OpMappings detection_ops() {
  return {
      {"NonMaxSuppression", raise_non_max_suppression, "center_point_box"},
      {"RoiAlign", raise_roi_align,
       "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
  };
}

}  // namespace opfit::onnx::raising
