#include <algorithm>
#include <cmath>

#include "formats/common/suppression.h"
#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

constexpr int64_t kMostUnrolled = 128;  // batches times classes

// The kernel orders equal scores arbitrarily, so it is given the boxes already sorted, with minus their positions as
// scores.
struct Candidates {
  Value order;  // [B, C, K]: the original index of each box
  Value boxes;  // [B, C, K, 4]
  Value ranks;  // [B, C, K]: descending, and below kRejected where the score is under the threshold
};

constexpr double kRejected = -1e10;

// The kernel reconsiders a box that it has selected, and relies on the box's overlap with itself to suppress it. A box
// of zero area would thus be selected again and again. Each such box is replaced by a square far away that overlaps no
// other.
Value with_areas(Builder& b, Value boxes, Value places) {
  constexpr double kFarAway = 0x1p40;
  const Value sides = b.minus(b.slice(boxes, -1, 2, 2), b.slice(boxes, -1, 0, 2));
  const Value has_area =
      b.less(0.0, b.unary(UnaryFn::abs, b.times(b.slice(sides, -1, 0, 1), b.slice(sides, -1, 1, 1))));
  const Value squares = b.plus(b.unsqueeze(places, {1}), b.constant(Tensor::of_floats({1, 1, 2, 2})));
  return b.select(has_area, boxes, b.times(squares, kFarAway));
}

Candidates sorted_candidates(Builder& b, const NonMaxSuppression& op, Value boxes, Value scores) {
  Dim count = scores.dim(2);
  if (std::isfinite(op.score_threshold)) {  // sort only as many boxes as pass in the fullest class
    const Value passing = b.reduce(ReduceFn::sum, b.cast(b.less(op.score_threshold, scores), DType::int32), {2});
    const Value most = b.maximum(b.reduce(ReduceFn::max, passing, {0, 1}), 1.0);
    count = min(b.to_dims(b.reshape(most, {1}), true).front(), count);
  }
  const Values top = b.add_all(TopK{.axis = 2, .k = count, .index = DType::int32}, {scores});
  const Value places = b.cast(b.iota(count, DType::int32), DType::float32);
  return {top[1], with_areas(b, b.add(Gather{.axis = 1, .batch_dims = 1}, {boxes, top[1]}), places),
          b.select(b.less(op.score_threshold, top[0]), b.unary(UnaryFn::neg, places), 2 * kRejected)};
}

// Emits one NON_MAX_SUPPRESSION_V4 for each batch and class. Each gives a padded list of indices, and how many are
// valid.
Outcome lower_unrolled(Lowering& b, const NonMaxSuppression& op, const Node& n) {
  constexpr std::string_view kName = "NON_MAX_SUPPRESSION_V4";
  const Value scores = n.input(1);
  for (const Value input : n.inputs) expect_dtype(kName, input.type(), kFloat);
  const Dim lists = scores.dim(0) * scores.dim(1);
  if (op.max_per_class <= 0 || scores.type().count() == 0) return b.constant(Tensor::zeros(DType::int64, {0, 3}));
  if (!lists.is_known() || lists.value() > kMostUnrolled) return Outcome::no_match();

  // The kernel rejects an IoU threshold above 1. Such a threshold suppresses nothing, so the same is achieved by making
  // every box empty.
  const Value overlap = inclusive_overlap(b, op, n);
  const Value drops_any = b.less_equal(overlap, 1);
  const Value corners = known_scalar(drops_any) == 1.0 ? n.input(0) : b.select(drops_any, n.input(0), 0.0);

  const Candidates candidates = sorted_candidates(b, op, corners, scores);
  const Dim count = candidates.order.dim(2);
  const Dim room = min(std::min(op.max_per_class, highest(DType::int32)), count);
  const Value boxes = b.reshape(candidates.boxes, {lists, count, 4});
  const Value ranks = b.reshape(candidates.ranks, {lists, count});
  const Values settings{int32_scalar(b, room), b.minimum(overlap, 1), b.scalar(kRejected)};
  Values places;
  Values lengths;
  for (int64_t list = 0; list < lists.value(); ++list) {
    const Node& kernel =
        b.emit_node(kName, {b.pick(boxes, 0, list), b.pick(ranks, 0, list), settings[0], settings[1], settings[2]},
                    {Type{DType::int32, {room}}, Type{DType::int32, {}}});
    places.push_back(kernel.output(0));
    lengths.push_back(b.reshape(kernel.output(1), {1}));
  }

  const Value place_table = b.reshape(b.concat(places, 0), {scores.dim(0), scores.dim(1), room});
  const Value length_table = b.reshape(b.concat(lengths, 0), {scores.dim(0), scores.dim(1), 1});
  const Value box_table = b.add(Gather{.axis = 2, .batch_dims = 2}, {candidates.order, place_table});
  const Value kept = b.emit("WHERE", {b.less(b.iota(room, DType::int32), length_table)}, n.output().type());
  const Value chosen = b.cast(b.add(GatherND{}, {box_table, kept}), DType::int64);
  return b.concat({b.slice(kept, 1, 0, 2), b.unsqueeze(chosen, {1})}, 1);
}

// For many or a dynamic number of batches and classes: a loop that handles one pair in each iteration, and appends its
// rows.
Outcome lower_looped(Lowering& b, const NonMaxSuppression& op, const Node& n) {
  const Dim lists = n.input(1).dim(0) * n.input(1).dim(1);
  if (lists.is_known() && lists.value() <= kMostUnrolled) return Outcome::no_match();
  const Value placeholder = b.constant(Tensor::zeros(DType::int64, {1, 3}));  // WHILE cannot start from an empty tensor
  const Values rows = b.loop(b.dim(lists), Value(), {placeholder}, n.inputs, [&](Builder& body, const Values& in) {
    const Value trip = body.cast(body.reshape(in[0], {1}), DType::int32);
    const Value classes = body.dims({in[3].dim(1)}, DType::int32);
    const Value batch = body.divide(trip, classes);
    const Value label = body.minus(trip, body.times(batch, classes));
    NonMaxSuppression one = op;
    one.count = Dim::symbol();
    Values inputs{body.gather(in[2], batch, 0), body.gather(body.gather(in[3], batch, 0), label, 1)};
    inputs.insert(inputs.end(), in.begin() + 4, in.end());
    const Value found = body.add(one, inputs);
    const Value origin = body.cast(body.concat({batch, label, body.ints({0}, DType::int32)}, 0), DType::int64);
    return Values{body.scalar(1, DType::boolean), body.concat({in[1], body.plus(found, origin)}, 0)};
  });
  return b.slice(rows.front(), 0, 1, rows.front().dim(0) - 1);
}

}  // namespace

LoweringPatterns detection_patterns() {
  return {lowering_pattern<NonMaxSuppression, lower_unrolled>(), lowering_pattern<NonMaxSuppression, lower_looped>()};
}

}  // namespace opfit::tflite::patterns
