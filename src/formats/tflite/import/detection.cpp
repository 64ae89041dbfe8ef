#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/common/suppression.h"
#include "formats/tflite/custom_options.h"
#include "formats/tflite/import/operands.h"
#include "support/lists.h"

// Only the result of NonMaxSuppression has a dynamic size. It is padded to a fixed length at once, so that all later
// shapes are static.
namespace opfit::tflite::importing {
namespace {

constexpr int64_t kMostDetections = int64_t{1} << 20;

// Core keeps scores > threshold and TFLite keeps scores >= threshold, so core gets the next lower float. That is never
// a subnormal, which runtimes may flush to zero.
float just_below(float threshold) {
  return threshold == 0 ? -std::numeric_limits<float>::min()
                        : std::nextafter(threshold, -std::numeric_limits<float>::infinity());
}

Attributes decoded_options(const Node& n) {
  const Attributes stored = custom_options(n);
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

// Turns the rows that NonMaxSuppression found among scores [C, N] into `length` entries of class * N + box, padded with
// -1.
Value as_list(Builder& b, Value found, Value scores, Dim length) {
  found = b.cast(found, DType::int32);
  const Value rows = b.slice(b.concat({found, b.full({length, 3}, -1, DType::int32)}, 0), 0, 0, length);
  const Value box = b.pick(rows, 1, 2);
  if (scores.dim(0) == 1) return box;
  return b.maximum(b.plus(b.times(b.pick(rows, 1, 1), b.dim(scores.dim(1), DType::int32)), box), -1.0);
}

// Runs NonMaxSuppression on boxes [N, 4] and scores [C, N], and returns the result in the form of as_list.
Value survivors(Builder& b, const NonMaxSuppression& op, Value boxes, Value scores, int64_t length) {
  return as_list(b, b.add(op, {b.unsqueeze(boxes, {0}), b.unsqueeze(scores, {0})}), scores, length);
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

Outcome import_detection_postprocess(Builder& b, const Node& n) {
  const Attributes options = decoded_options(n);
  const int64_t most = options.integer("max_detections");
  const int64_t classes = options.integer("num_classes");
  const int64_t classes_each = options.integer("max_classes_per_detection");
  const int64_t per_class = options.integer("detections_per_class", kDetectionsPerClass);
  const bool is_regular = options.flag("use_regular_nms");
  if (std::min({most, classes, classes_each, is_regular ? per_class : 1}) < 1 ||
      most * classes_each > kMostDetections) {
    return refuse("it asks for {} detections with {} of {} classes each", most, classes_each, classes);
  }
  if (n.input(0).rank() != 3 || n.input(1).rank() != 3) return refuse("its boxes and scores must have rank 3");
  const int64_t background = n.input(1).dim(2).value() - classes;
  if (background != 0 && background != 1) return refuse("it has {} scores for {} classes", n.input(1).dim(2), classes);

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

template <bool GivesScores>
Outcome import_non_max_suppression(Builder& b, const Node& n) {
  if (GivesScores && n.input(5).constant().item() != 0)
    return refuse("soft suppression (sigma above 0) is not supported");
  const Dim most = checked_at(b.to_dims(n.input(2), true), 0, "its max_output_size");
  if (most.high() < 0 || most.low() > kMostDetections) return refuse("it asks for {} boxes", most);
  const Value scores = b.unsqueeze(n.input(1), {0});
  const Value found =
      suppress_inclusively(b, b.unsqueeze(n.input(0), {0}), b.unsqueeze(scores, {0}), most, n.input(3), n.input(4));
  const Value list = as_list(b, found, scores, most);
  const Value chosen = b.maximum(list, 0.0);
  const Value count = b.reduce(ReduceFn::sum, b.cast(b.less(-1.0, list), DType::int32), {0}, false);
  if (!GivesScores) return Values{chosen, count};
  return Values{chosen, b.gather(b.pad(n.input(1), {1}, {0}), b.plus(list, 1.0), 0), count};
}

}  // namespace

OpConverters detection_converters() {
  return {
      {"NON_MAX_SUPPRESSION_V4", import_non_max_suppression<false>, kStays},
      {"NON_MAX_SUPPRESSION_V5", import_non_max_suppression<true>, kStays},
      {"TFLite_Detection_PostProcess", import_detection_postprocess, kStays},
  };
}

}  // namespace opfit::tflite::importing
