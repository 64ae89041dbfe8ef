#include "formats/common/suppression.h"

#include <algorithm>

namespace opfit {
namespace {

// Keeps the first `most` rows of each (batch, class) pair. Rows are grouped by pair, so a row is kept unless the row
// `most` places before it belongs to the same pair.
Value first_of_each_list(Builder& b, Value rows, Dim most, Value scores) {
  const Dim count = rows.dim(0);
  if (scores.dim(0) * scores.dim(1) == 1) return b.slice(rows, 0, 0, min(count, most));
  const Value lists = b.plus(b.times(b.pick(rows, 1, 0), b.dim(scores.dim(1))), b.pick(rows, 1, 1));
  const Value earlier = b.slice(b.pad(lists, {min(most, count)}, {0}, PadMode::constant, -1), 0, 0, count);
  return b.gather(rows, b.squeeze(b.add(NonZero{}, b.binary(BinaryFn::not_equal, lists, earlier)), {0}), 0);
}

// Multiplying a normal float32 by this gives between 0.5 and 1.5 ulp, so adding that moves it to the next float.
constexpr double kAboutOneStep = 0x1.4p-24;

Value float_scalar(Builder& b, Value x) { return b.cast(b.reshape(x, {}), DType::float32); }

}  // namespace

Value corners_of(Builder& b, Value centres, Value sizes) {
  const Value reach = b.times(sizes, 0.5);
  return b.concat({b.minus(centres, reach), b.plus(centres, reach)}, -1);
}

Value suppress(Builder& b, Value boxes, Value scores, Dim most, Value overlap, Value threshold) {
  std::optional<double> least = threshold ? known_scalar(threshold) : -kInfinity;
  if (!least) {  // ONNX Runtime, given no threshold, would keep even a score of minus infinity
    scores = b.select(b.less(b.reshape(threshold, {}), scores), scores, -kInfinity);
    least = std::numeric_limits<float>::lowest();
  }
  most = max(most, 0);
  const int64_t bound = most.is_known() ? most.value() : std::min(most.high(), highest(DType::int32));
  const std::optional<double> fixed = known_scalar(overlap);
  Values inputs{boxes, scores};
  if (!fixed) inputs.push_back(float_scalar(b, overlap));
  const Value rows =
      b.add(NonMaxSuppression{bound, static_cast<float>(fixed.value_or(0)), static_cast<float>(*least)}, inputs);
  return most.is_known() || most == min(bound, scores.dim(2)) ? rows : first_of_each_list(b, rows, most, scores);
}

Value suppress_inclusively(Builder& b, Value boxes, Value scores, Dim most, Value overlap, Value threshold) {
  overlap = float_scalar(b, overlap);
  // With an IoU threshold of 0, every box suppresses all others, so only the best is left.
  const Value keeps_several = b.less(0.0, overlap);
  if (keeps_several.is_constant()) {
    if (known_scalar(keeps_several) == 0.0) most = min(most, 1);
  } else {
    most = b.to_dims(b.select(keeps_several, b.dims({most}), b.dims({min(most, 1)})), true).front();
  }
  const Value just_below = b.relu(b.minus(overlap, b.times(overlap, kAboutOneStep)));
  return suppress(b, boxes, scores, most, just_below, threshold);
}

Value inclusive_overlap(Builder& b, const NonMaxSuppression& op, const Node& n) {
  const Value overlap = n.optional_input(2) ? float_scalar(b, n.input(2)) : b.scalar(op.iou_threshold);
  // Runtimes may flush subnormal numbers to zero.
  return b.maximum(b.plus(overlap, b.times(overlap, kAboutOneStep)), std::numeric_limits<float>::min());
}

}  // namespace opfit
