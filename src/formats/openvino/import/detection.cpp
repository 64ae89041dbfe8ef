#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/common/suppression.h"
#include "formats/openvino/import/converters.h"
#include "support/limits.h"
#include "support/lists.h"

namespace opfit::openvino {
namespace {

constexpr float kLowest = std::numeric_limits<float>::lowest();

// Boxes are [..., 4]; their halves are two corners, or a centre and a size.
Value first_half(Builder& b, Value boxes) { return b.slice(boxes, -1, 0, 2); }

Value second_half(Builder& b, Value boxes) { return b.slice(boxes, -1, 2, 2); }

Value decode(Builder& b, const Node& n, Value offsets, Value priors) {
  const size_t code = choice(n, "code_type", {"caffe.PriorBoxParameter.CORNER", "caffe.PriorBoxParameter.CENTER_SIZE"});
  if (code == 0) return b.plus(priors, offsets);
  const Value sizes = b.minus(second_half(b, priors), first_half(b, priors));
  const Value centres = b.times(b.plus(first_half(b, priors), second_half(b, priors)), 0.5);
  return corners_of(b, b.plus(b.times(first_half(b, offsets), sizes), centres),
                    b.times(b.unary(UnaryFn::exp, second_half(b, offsets)), sizes));
}

// [1 or classes, priors, 4] for one image.
Value boxes_of(Builder& b, const Node& n, int64_t image, int64_t count) {
  const Value both = b.pick(n.input(2), 0, n.input(2).dim(0) == 1 ? 0 : image);
  Value priors = b.reshape(b.pick(both, 0, 0), {count, -1});
  if (!n.attributes.flag("normalized")) {
    const auto width = static_cast<float>(n.attributes.number("input_width", 1));
    const auto height = static_cast<float>(n.attributes.number("input_height", 1));
    priors = b.divide(b.slice(priors, 1, 1, 4), b.constant(Tensor::of_floats({width, height, width, height})));
  }
  Value offsets = b.transpose(b.reshape(b.pick(n.input(0), 0, image), {count, -1, 4}), {1, 0, 2});
  if (!n.attributes.flag("variance_encoded_in_target")) {
    offsets = b.times(offsets, b.reshape(b.slice(b.pick(both, 0, 1), 0, 0, 4 * count), {count, 4}));
  }
  const Value boxes = decode(b, n, offsets, priors);
  return n.attributes.flag("clip_before_nms") ? b.clip(boxes, 0, 1) : boxes;
}

// MXNet's mode: each prior keeps only the score of its best class, and only the best `most` priors take part.
Value best_classes_only(Builder& b, Value scores, int64_t most) {
  const Value best = b.reduce(ReduceFn::max, scores, {0});
  const Value least = b.slice(b.add_all(TopK{1, most}, {best})[0], 1, most - 1, 1);
  const Value is_best = b.equal(b.add(ArgReduce{0}, scores), b.unsqueeze(b.iota(scores.dim(0)), {1}));
  return b.select(b.binary(BinaryFn::logical_and, is_best, b.less_equal(least, best)), scores, kLowest);
}

// Returns the `rows` best detections of one image as [rows, 7], sorted by class and then by score, and a mask of the
// rows that are in use.
Values detect(Builder& b, const Node& n, int64_t image, int64_t priors, int64_t classes, int64_t rows) {
  const bool like_mxnet = n.attributes.flag("decrease_label_id");
  Ints labels = axis_range(like_mxnet ? 1 : 0, classes);
  std::erase(labels, n.attributes.integer("background_label_id", 0));
  require(!labels.empty(), "it has no class but the background");
  const int64_t count = std::ssize(labels);
  const int64_t top_k = n.attributes.integer("top_k", -1);
  const int64_t most = top_k > 0 ? std::min(top_k, priors) : priors;

  Value scores = b.transpose(b.reshape(b.pick(n.input(1), 0, image), {priors, classes}), {1, 0});
  scores = b.gather(scores, b.ints(labels), 0);
  if (like_mxnet) scores = best_classes_only(b, scores, most);
  const Values ranked = b.add_all(TopK{1, most}, {scores});
  Value boxes = boxes_of(b, n, image, priors);
  const int64_t box_stride = boxes.dim(0) == 1 ? 0 : priors;
  const Value places = b.plus(ranked[1], b.unsqueeze(b.times(b.ints(labels), static_cast<double>(box_stride)), {1}));
  boxes = b.gather(b.reshape(boxes, {-1, 4}), places, 0);

  // Each class is suppressed as a separate batch. A box with swapped corners overlaps nothing.
  const auto threshold = static_cast<float>(n.attributes.number("confidence_threshold", 0));
  const NonMaxSuppression suppress{std::min(most, rows), static_cast<float>(n.attributes.number("nms_threshold")),
                                   like_mxnet ? std::nextafter(threshold, kLowest) : threshold};
  const Value proper = b.concat({first_half(b, boxes), b.maximum(first_half(b, boxes), second_half(b, boxes))}, -1);
  const Value found = b.add(suppress, {proper, b.unsqueeze(ranked[0], {1})});

  // Candidates are numbered by class and then by rank. An extra one, after all the others, pads the result to `rows`.
  const int64_t filler = count * most;
  Value kept = b.plus(b.times(b.pick(found, 1, 0), static_cast<double>(most)), b.pick(found, 1, 2));
  kept = b.concat({kept, b.full({rows}, static_cast<double>(filler), DType::int64)}, 0);
  const Value all_scores = b.concat({b.reshape(ranked[0], {filler}), b.full({1}, kLowest)}, 0);
  kept = b.gather(kept, b.add_all(TopK{0, rows}, {b.gather(all_scores, kept, 0)})[1], 0);
  kept = b.gather(kept, b.add_all(TopK{0, rows}, {b.unary(UnaryFn::neg, b.cast(kept, DType::float32))})[1], 0);

  const Value names = b.minus(b.cast(b.ints(labels), DType::float32), like_mxnet ? 1 : 0);
  const Value table =
      b.concat({b.full({count, most, 1}, static_cast<double>(image)),
                b.broadcast_to(b.reshape(names, {count, 1, 1}), {count, most, 1}), b.unsqueeze(ranked[0], {2}),
                n.attributes.flag("clip_after_nms") ? b.clip(boxes, 0, 1) : boxes},
               2);
  return {b.gather(b.pad(b.reshape(table, {filler, 7}), {0, 0}, {1, 0}), kept, 0),
          b.cast(b.less(kept, static_cast<double>(filler)), DType::float32)};
}

Outcome import_detection_output(Builder& b, const Node& n) {
  if (n.inputs.size() != 3) return refuse("it has {} inputs; opfit supports the form with 3", n.inputs.size());
  require_rank(n.input(1), 2, 2);
  require_rank(n.input(2), 3, 3);
  const int64_t images = n.input(0).dim(0).value();
  const int64_t priors = n.input(2).dim(2).value() / (n.attributes.flag("normalized") ? 4 : 5);
  const int64_t classes = floor_div(n.input(1).dim(1), priors).value();
  const int64_t keep = checked_at(n.attributes.integers("keep_top_k"), 0, "its keep_top_k");
  const int64_t top_k = n.attributes.integer("top_k", -1);
  const int64_t rows = keep > 0 ? keep : element_count({top_k > 0 ? top_k : priors, classes});
  constexpr int64_t kExactInFloat = 1 << 24;
  require(images > 0 && images <= limits::kUnrolledSteps && element_count({priors, classes}) < kExactInFloat &&
              element_count({images, classes}) < kExactInFloat &&
              element_count({images, priors, classes}) < 8 * kExactInFloat &&
              element_count({images, rows}) < kExactInFloat / 2,
          "it is too large to be written out");

  Values tables;
  Values marks;
  for (int64_t image = 0; image < images; ++image) {
    const Values found = detect(b, n, image, priors, classes, rows);
    tables.push_back(found[0]);
    marks.push_back(found[1]);
  }
  Value table = b.concat(tables, 0);
  const Value is_filled = b.concat(marks, 0);
  const Value places = b.cast(b.iota(images * rows), DType::float32);
  if (images > 1) {
    const Value urgency = b.minus(b.times(is_filled, static_cast<double>(images * rows)), places);
    table = b.gather(table, b.add_all(TopK{0, images * rows}, {urgency})[1], 0);
  }
  // The row after the last detection has the image number -1.
  const Value is_end = b.cast(b.equal(places, b.reduce(ReduceFn::sum, is_filled, {0})), DType::float32);
  return b.with_rank(b.minus(table, b.pad(b.unsqueeze(is_end, {1}), {0, 0}, {0, 6})), 4);
}

Outcome import_non_max_suppression(Builder& b, const Node& n) {
  const double sigma = n.optional_input(5) ? fixed_number(n.input(5)) : 0;
  if (sigma != 0) return refuse("soft_nms_sigma is {}; opfit supports only 0", sigma);
  Value boxes = n.input(0);
  const Value scores = n.input(1);
  if (choice(n, "box_encoding", {"corner", "center"}) == 1)
    boxes = corners_of(b, first_half(b, boxes), second_half(b, boxes));
  const Value overlap = n.optional_input(3) ? n.input(3) : b.scalar(0);
  const Dim most = n.optional_input(2) ? single_size(b, n.input(2)) : 0;
  const Value threshold = n.optional_input(4) ? n.input(4) : b.like(scores, 0);
  Value found = suppress_inclusively(b, boxes, scores, most, overlap, threshold);
  const Dim count = found.dim(0);
  Value confidence = b.add(GatherND{}, {scores, found});
  if (n.attributes.flag("sort_result_descending", true)) {
    const Values ranked = b.add_all(TopK{0, count}, {confidence});
    confidence = ranked[0];
    found = b.gather(found, ranked[1], 0);
  }
  const DType index = dtype_attribute(n, "output_type");
  return Values{b.cast(found, index),
                b.concat({b.cast(b.slice(found, 1, 0, 2), scores.dtype()), b.unsqueeze(confidence, {1})}, 1),
                b.dims({count}, index)};
}

Outcome import_roi_align(Builder& b, const Node& n) {
  choice(n, "mode", {"avg"});
  const size_t alignment = choice(n, "aligned_mode", {"asymmetric", "half_pixel_for_nn", "half_pixel"});
  const RoiAlign op{.height = positive_attribute(n, "pooled_h"),
                    .width = positive_attribute(n, "pooled_w"),
                    .sampling_ratio = n.attributes.integer("sampling_ratio"),
                    .spatial_scale = static_cast<float>(n.attributes.number("spatial_scale")),
                    .half_pixel = alignment != 0};
  return b.add(op, {n.input(0), alignment == 2 ? b.plus(n.input(1), 0.5) : n.input(1), as_indices(b, n.input(2))});
}

Outcome import_region_yolo(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_rank(x, 4, 4);
  const int64_t coordinates = positive_attribute(n, "coords");
  const int64_t classes = positive_attribute(n, "classes");
  const bool is_v2 = n.attributes.flag("do_softmax", true);
  const int64_t regions = is_v2 ? positive_attribute(n, "num") : std::ssize(n.attributes.integers("mask"));
  const Value cells = b.reshape(x, {x.dim(0), regions, coordinates + 1 + classes, x.dim(2) * x.dim(3)});
  Values parts = b.split(cells, 2, {2, coordinates - 2, 1, classes});
  parts[0] = b.unary(UnaryFn::sigmoid, parts[0]);
  parts[2] = b.unary(UnaryFn::sigmoid, parts[2]);
  parts[3] = is_v2 ? b.add(Softmax{2}, parts[3]) : b.unary(UnaryFn::sigmoid, parts[3]);

  Shape shape = x.shape();
  if (is_v2) {
    const int first = resolve_axis(n.attributes.integer("axis"), 4);
    for (int last = resolve_axis(n.attributes.integer("end_axis"), 4); last > first; --last) {
      shape[first] = shape[first] * shape[last];
      shape.erase(shape.begin() + last);
    }
  }
  return b.reshape(b.concat(parts, 2), shape);
}

}  // namespace

OpConverters detection_converters() {
  return {{"DetectionOutput", import_detection_output, kStays},
          {"NonMaxSuppression", import_non_max_suppression, kStays},
          {"RegionYolo", import_region_yolo, kStays},
          {"ROIAlign", import_roi_align}};
}

}  // namespace opfit::openvino
