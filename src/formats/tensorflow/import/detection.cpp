#include <limits>

#include "formats/common/ssd_postprocess.h"
#include "formats/common/suppression.h"
#include "formats/tensorflow/import/families.h"

namespace opfit::tensorflow::importing {
namespace {

Dim box_limit(Builder& b, const Node& n, size_t index) { return single_size(b, n.input(index)); }

// All versions take (boxes, scores, max_output_size). Each later one adds an operand or an output: the IoU threshold
// (2), the score threshold (3), the count (4), sigma and the scores (5).
template <int Version>
Outcome import_non_max_suppression(Builder& b, const Node& n) {
  if (Version == 5 && known_scalar(n.input(5)) != 0.0)
    return refuse("soft suppression (sigma above 0) is not supported");
  const Dim most = box_limit(b, n, 2);
  const Value overlap = Version == 1 ? b.scalar(n.attributes.number("iou_threshold", 0.5)) : n.input(3);
  const Value scores = n.input(1);
  const Value rows = suppress(b, b.unsqueeze(n.input(0), {0}), b.unsqueeze(scores, {0, 1}), most, overlap,
                              Version >= 3 ? n.input(4) : Value());
  const Value chosen = b.cast(b.pick(rows, 1, 2), DType::int32);
  const auto padded = [&](Value list) {
    if (!n.attributes.flag("pad_to_max_output_size")) return list;
    return b.slice(b.concat({list, b.full({most}, 0, list.dtype())}, 0), 0, 0, most);
  };
  if (Version < 4) return chosen;
  const Value count = b.dim(chosen.dim(0), DType::int32);
  if (Version == 4) return Values{padded(chosen), count};
  return Values{padded(chosen), padded(b.gather(scores, chosen, 0)), count};
}

// Whether each box survives the suppression within its class, as [batch, classes * boxes].
Value survivors_by_class(Builder& b, const Node& n, Value boxes, Value scores, Dim per_class) {
  const Dim batch = scores.dim(0);
  const Dim classes = scores.dim(1);
  const Dim count = scores.dim(2);
  const Dim lists = batch * boxes.dim(1);
  const Dim classes_each = floor_div(classes, boxes.dim(1));
  const Value rows = suppress(b, b.reshape(boxes, {lists, count, 4}), b.reshape(scores, {lists, classes_each, count}),
                              per_class, n.input(4), n.input(5));
  const Value strides = b.dims({classes_each * count, count, 1}, DType::int32);
  // An extra row, for a spare cell, keeps the list from being empty, which some runtimes cannot scatter.
  const Dim cells = batch * classes * count;
  const Value found = b.reduce(ReduceFn::sum, b.times(b.cast(rows, DType::int32), strides), {1});
  const Value places = b.concat({found, b.reshape(b.dim(cells, DType::int32), {1, 1})}, 0);
  const Value marks = b.add(ScatterND{Combine::add}, {b.full({cells + 1}, 0), places, b.full({places.dim(0)}, 1)});
  return b.less(0.0, b.reshape(b.slice(marks, 0, 0, cells), {batch, classes * count}));
}

// (boxes [batch, N, 1 or classes, 4], scores [batch, N, classes], most for each class, most in all, IoU threshold,
// score threshold) -> (boxes, scores, classes, counts), padded with zeros
Outcome import_combined_suppression(Builder& b, const Node& n) {
  const Value boxes = b.transpose(n.input(0), {0, 2, 1, 3});
  const Value scores = b.transpose(n.input(1), {0, 2, 1});
  if (boxes.dim(1) != 1 && boxes.dim(1) != scores.dim(1))
    return refuse("its boxes {} do not suit its scores {}", n.input(0).shape(), n.input(1).shape());
  const Dim count = scores.dim(2);
  const Dim per_class = box_limit(b, n, 2);
  Dim most = box_limit(b, n, 3);
  if (n.attributes.flag("pad_per_class")) most = min(most, per_class * scores.dim(1));

  constexpr double kRuledOut = std::numeric_limits<float>::lowest();
  const Value survives = survivors_by_class(b, n, boxes, scores, per_class);
  const Value ranked = b.select(survives, b.reshape(scores, survives.shape()), kRuledOut);
  const Value enough = b.pad(ranked, {0, 0}, {0, max(most - ranked.dim(1), 0)}, PadMode::constant, kRuledOut);
  const Values best = b.add_all(TopK{.axis = 1, .k = most, .index = DType::int32}, {enough});
  const Value is_used = b.less(kRuledOut, best[0]);
  const Value entries = b.select(is_used, best[1], 0.0);
  const Value classes = b.divide(entries, b.dim(count, DType::int32));
  const Value places = boxes.dim(1) == 1 ? b.minus(entries, b.times(classes, b.dim(count, DType::int32))) : entries;
  Value chosen =
      b.add(Gather{.axis = 1, .batch_dims = 1}, {b.reshape(boxes, {boxes.dim(0), boxes.dim(1) * count, 4}), places});
  if (n.attributes.flag("clip_boxes", true)) chosen = b.clip(chosen, 0, 1);
  return Values{b.select(b.unsqueeze(is_used, {2}), chosen, 0.0), b.select(is_used, best[0], 0.0),
                b.cast(classes, DType::float32), b.reduce(ReduceFn::sum, b.cast(is_used, DType::int32), {1}, false)};
}

Outcome import_detection_postprocess(Builder& b, const Node& n) { return ssd_postprocess(b, n, n.attributes); }

}  // namespace

CheckedConverters detection_converters() {
  return {
      {"CombinedNonMaxSuppression", import_combined_suppression, "pad_per_class clip_boxes"},
      {"NonMaxSuppression", import_non_max_suppression<1>, "iou_threshold"},
      {"NonMaxSuppressionV2", import_non_max_suppression<2>},
      {"NonMaxSuppressionV3", import_non_max_suppression<3>},
      {"NonMaxSuppressionV4", import_non_max_suppression<4>, "pad_to_max_output_size"},
      {"NonMaxSuppressionV5", import_non_max_suppression<5>, "pad_to_max_output_size"},
      {"TFLite_Detection_PostProcess", import_detection_postprocess,
       "max_detections max_classes_per_detection detections_per_class num_classes use_regular_nms nms_score_threshold "
       "nms_iou_threshold y_scale x_scale h_scale w_scale"},
  };
}

}  // namespace opfit::tensorflow::importing
