#include "formats/common/suppression.h"

#include <algorithm>

namespace opfit {
namespace {

// The rows come list by list, so one is among the first `most` of its list unless the row that far back is in it too.
Value first_of_each_list(Builder& b, Value rows, Dim most, Value scores) {
  const Dim count = rows.dim(0);
  if (scores.dim(0) * scores.dim(1) == 1) return b.slice(rows, 0, 0, min(count, most));
  const Value lists = b.plus(b.times(b.pick(rows, 1, 0), b.dim(scores.dim(1))), b.pick(rows, 1, 1));
  const Value earlier = b.slice(b.pad(lists, {min(most, count)}, {0}, PadMode::constant, -1), 0, 0, count);
  return b.gather(rows, b.squeeze(b.add(NonZero{}, b.binary(BinaryFn::not_equal, lists, earlier)), {0}), 0);
}

}  // namespace

Value corners_of(Builder& b, Value centres, Value sizes) {
  const Value reach = b.times(sizes, 0.5);
  return b.concat({b.minus(centres, reach), b.plus(centres, reach)}, -1);
}

Value suppress(Builder& b, Value boxes, Value scores, Dim most, float overlap, Value threshold) {
  std::optional<double> least = threshold ? known_scalar(threshold) : -kInfinity;
  if (!least) {  // ONNX Runtime, given no threshold, would keep even a score of minus infinity
    scores = b.select(b.less(b.reshape(threshold, {}), scores), scores, -kInfinity);
    least = std::numeric_limits<float>::lowest();
  }
  most = max(most, 0);
  const int64_t bound = most.is_known() ? most.value() : std::min(most.high(), highest(Kind::int32));
  const Value rows = b.add(NonMaxSuppression{bound, overlap, static_cast<float>(*least)}, {boxes, scores});
  return most.is_known() || most == min(bound, scores.dim(2)) ? rows : first_of_each_list(b, rows, most, scores);
}

}  // namespace opfit
