#include "formats/common/ssd_postprocess.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace opfit {
namespace {

// Core keeps scores > threshold and the custom op keeps scores >= threshold, so core gets the next lower float. That is
// never a subnormal, which runtimes may flush to zero.
float just_below(float threshold) {
  return threshold == 0 ? -std::numeric_limits<float>::min()
                        : std::nextafter(threshold, -std::numeric_limits<float>::infinity());
}

Attributes decoded_options(const Attributes& stored) {
  require(stored.has("max_detections"), "its options are damaged");
  Attributes options;
  for (const char* name :
       {"max_detections", "max_classes_per_detection", "num_classes", "detections_per_class", "use_regular_nms"}) {
    if (stored.has(name)) options.set({name, static_cast<int64_t>(std::fmax(std::fmin(stored.number(name), 1e9), -1))});
  }
  for (const char* name : {"nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"}) {
    if (stored.has(name)) options.set({name, stored.number(name)});
  }
  return options;
}

// [N, 4] as ymin, xmin, ymax, xmax.
Value decoded_boxes(Builder& b, const Node& n, const Attributes& options) {
  const Value codes = b.squeeze(b.dequantize(n.input(0)), {0});
  const std::optional<Tensor> fixed = known_values(n.input(2));
  const Value anchors = fixed ? b.constant(*fixed) : b.dequantize(n.input(2));
  const auto scaled = [&](int64_t first, const char* vertical, const char* horizontal) {
    const Floats scales{static_cast<float>(options.number(vertical)), static_cast<float>(options.number(horizontal))};
    return b.divide(b.slice(codes, 1, first, 2), b.constant(Tensor::of_floats(scales)));
  };
  const Value sizes = b.slice(anchors, 1, 2, 2);
  const Value centres = b.plus(b.times(scaled(0, "y_scale", "x_scale"), sizes), b.slice(anchors, 1, 0, 2));
  const Value halves = b.times(b.unary(UnaryFn::exp, scaled(2, "h_scale", "w_scale")), b.times(sizes, 0.5));
  return b.concat({b.minus(centres, halves), b.plus(centres, halves)}, 1);
}

// Runs NonMaxSuppression on boxes [N, 4] and scores [C, N], and returns the result in the form of detection_list.
Value survivors(Builder& b, const NonMaxSuppression& op, Value boxes, Value scores, int64_t length) {
  return detection_list(b, b.add(op, {b.unsqueeze(boxes, {0}), b.unsqueeze(scores, {0})}), scores, length);
}

struct Detections {
  Value boxes;            // [M] indices
  Value classes, scores;  // [M, classes for each box]
  Value is_used;          // [M]
};

// The fast mode: one suppression over all boxes, each scored by its best class.
Detections detect_fast(Builder& b, NonMaxSuppression op, Value boxes, Value scores, int64_t most,
                       int64_t classes_each) {
  op.max_per_class = most;
  const Value list = survivors(b, op, boxes, b.reshape(b.reduce(ReduceFn::max, scores, {1}), {1, scores.dim(0)}), most);
  const Value chosen = b.maximum(list, 0.0);
  const Value rows = b.gather(scores, chosen, 0);
  const Values best =
      classes_each == 1
          ? Values{b.reduce(ReduceFn::max, rows, {1}), b.add(ArgReduce{.axis = 1, .index = DType::int32}, rows)}
          : b.add_all(TopK{.axis = 1, .k = min(classes_each, scores.dim(1)), .index = DType::int32}, {rows});
  return {chosen, best[1], best[0], b.less(-1.0, list)};
}

Detections detect_regular(Builder& b, NonMaxSuppression op, Value boxes, Value scores, int64_t most,
                          int64_t per_class) {
  op.max_per_class = std::min(most, per_class);
  const Value by_class = b.transpose(scores, {1, 0});
  const Value list = survivors(b, op, boxes, by_class, max(scores.dim(1) * op.max_per_class, most).value());
  const Value found = b.gather(b.reshape(by_class, {-1}), b.maximum(list, 0.0), 0);
  const Value ranked = b.select(b.less(-1.0, list), found, std::numeric_limits<float>::lowest());
  const Values best = b.add_all(TopK{.k = most, .index = DType::int32}, {ranked});
  const Value entries = b.gather(list, best[1], 0);
  const Value chosen = b.maximum(entries, 0.0);
  const Value box_count = b.dim(scores.dim(0), DType::int32);
  const Value classes = b.divide(chosen, box_count);
  return {b.minus(chosen, b.times(classes, box_count)), b.unsqueeze(classes, {1}), b.unsqueeze(best[0], {1}),
          b.less(-1.0, entries)};
}

}  // namespace

Value detection_list(Builder& b, Value found, Value scores, Dim length) {
  found = b.cast(found, DType::int32);
  const Value rows = b.slice(b.concat({found, b.full({length, 3}, -1, DType::int32)}, 0), 0, 0, length);
  const Value box = b.pick(rows, 1, 2);
  if (scores.dim(0) == 1) return box;
  return b.maximum(b.plus(b.times(b.pick(rows, 1, 1), b.dim(scores.dim(1), DType::int32)), box), -1.0);
}

Values ssd_postprocess(Builder& b, const Node& n, const Attributes& stored_options) {
  const Attributes options = decoded_options(stored_options);
  const int64_t most = options.integer("max_detections");
  const int64_t classes = options.integer("num_classes");
  const int64_t classes_each = options.integer("max_classes_per_detection");
  const int64_t per_class = options.integer("detections_per_class", kDetectionsPerClass);
  const bool is_regular = options.flag("use_regular_nms");
  if (std::min({most, classes, classes_each, is_regular ? per_class : 1}) < 1 ||
      most * classes_each > kMostDetections) {
    decline("it asks for {} detections with {} of {} classes each", most, classes_each, classes);
  }
  if (n.input(0).rank() != 3 || n.input(1).rank() != 3) decline("its boxes and scores must have rank 3");
  const int64_t background = n.input(1).dim(2).value() - classes;
  if (background != 0 && background != 1) decline("it has {} scores for {} classes", n.input(1).dim(2), classes);

  const Value boxes = decoded_boxes(b, n, options);
  const Value scores = b.slice(b.squeeze(b.dequantize(n.input(1)), {0}), 1, background, classes);
  const NonMaxSuppression op{.iou_threshold = static_cast<float>(options.number("nms_iou_threshold")),
                             .score_threshold = just_below(static_cast<float>(options.number("nms_score_threshold")))};
  const Detections found = is_regular ? detect_regular(b, op, boxes, scores, most, per_class)
                                      : detect_fast(b, op, boxes, scores, most, classes_each);

  // Flattens [M, classes found, width] into output rows. Fast mode pads after each box, and regular mode at the end.
  const Dim filled = found.scores.dim(1);
  const auto as_rows = [&](Value x, const Shape& shape) {
    x = b.select(b.along_axis(found.is_used, 0, 3), b.broadcast_to(x, {most, filled, 1}), 0.0);
    const Dim spare = classes_each - filled;
    return b.reshape(b.pad(x, {0, 0, 0}, is_regular ? Shape{most * spare, 0, 0} : Shape{0, spare, 0}), shape);
  };
  const Dim rows = most * classes_each;
  return Values{as_rows(b.unsqueeze(b.gather(boxes, found.boxes, 0), {1}), {1, rows, 4}),
                as_rows(b.unsqueeze(b.cast(found.classes, DType::float32), {2}), {1, rows}),
                as_rows(b.unsqueeze(found.scores, {2}), {1, rows}),
                b.reduce(ReduceFn::sum, b.cast(found.is_used, DType::float32), {0})};
}

}  // namespace opfit
