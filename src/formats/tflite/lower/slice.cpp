#include <algorithm>

#include "formats/common/lowering_helpers.h"
#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

constexpr int kMostAxes = 5;

// As in NumPy: a missing bound is open, and a negative one counts from the end.
struct Bounds {
  std::optional<Dim> begin, end;
};

// Candidates for the constant bound that gives `position` once it is clamped to the axis. An open bound comes first.
std::vector<std::optional<Dim>> constant_origins(Dim position, Dim size) {
  std::vector<std::optional<Dim>> origins{std::nullopt};
  if (position.high() >= 0 && position.high() < highest(DType::int32)) origins.emplace_back(position.high());
  for (const int64_t from_end : {(position - size).low(), (position - size).high()}) {
    if (from_end < 0 && from_end > lowest(DType::int32)) origins.emplace_back(from_end);
  }
  return origins;
}

Bounds bounds_of(const Range& range, Dim size) {
  const Dim stop = range.start + range.count * range.step;
  if (range.start.is_known() && stop.is_known()) {
    if (stop.value() < 0) return {range.start, std::nullopt};
    return {range.start, size.is_known() ? min(stop, size) : stop};
  }
  for (const std::optional<Dim>& begin : constant_origins(range.start, size)) {
    for (const std::optional<Dim>& end : constant_origins(stop, size)) {
      if (Range::resolve(begin, end, range.step, size) == range) return {begin, end};
    }
  }
  // With a negative step, the end may lie before the first element. Only a negative index can express that.
  if (range.step < 0) return {place_on_axis(range.start, size), stop - size};
  if ((stop - size).low() >= 0) return {place_on_axis(range.start, size), std::nullopt};
  return {place_on_axis(range.start, size), place_on_axis(stop, size)};
}

Outcome lower_strided_slice(Lowering& b, const Slice& op, const Node& n) {
  const Value x = n.input(0);
  expect_one_dtype("STRIDED_SLICE", n, kMovable);
  expect_rank("STRIDED_SLICE", x.rank(), kMostAxes);
  Shape begins;
  Shape ends;
  Shape steps;
  int64_t begin_mask = 0;
  int64_t end_mask = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    Range range = op.ranges[axis];
    if (range.count == 1) range.step = 1;
    if (range.count == 0) range = {0, 0, 2};  // XNNPACK reads an end of 0 as open; a step of 2 keeps it away
    const bool whole = !x.dim(axis).is_known() && range.covers(x.dim(axis));
    const Bounds bounds = whole ? Bounds{} : bounds_of(range, x.dim(axis));
    begins.push_back(bounds.begin.value_or(0));
    ends.push_back(bounds.end.value_or(0));
    steps.emplace_back(range.step);
    if (!bounds.begin) begin_mask |= 1 << axis;
    if (!bounds.end) end_mask |= 1 << axis;
  }
  return b.emit("STRIDED_SLICE", {x, int32_list(b, begins), int32_list(b, ends), int32_list(b, steps)},
                n.output().type(), {{"begin_mask", begin_mask}, {"end_mask", end_mask}});
}

Outcome lower_plain_slice(Lowering& b, const Slice& op, const Node& n) {
  const Value x = n.input(0);
  Shape starts;
  Shape counts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Range& range = op.ranges[axis];
    if (range.count == 0 || (range.step != 1 && range.count != 1)) return Outcome::no_match();
    const bool to_the_end = !range.count.is_known() && range.start + range.count == x.dim(axis);
    starts.push_back(range.start);
    counts.push_back(to_the_end ? -1 : range.count);
  }
  expect_one_dtype("SLICE", n, kMovable);
  expect_rank("SLICE", x.rank(), kMostAxes);
  return b.emit("SLICE", {x, int32_list(b, starts), int32_list(b, counts)}, n.output().type());
}

// Uses SLICE only for static ranges. For dynamic ones, STRIDED_SLICE can more often do with constant operands.
Outcome lower_static_slice(Lowering& b, const Slice& op, const Node& n) {
  const auto is_fixed = [](const Range& range) { return range.start.is_known() && range.count.is_known(); };
  if (!std::all_of(op.ranges.begin(), op.ranges.end(), is_fixed)) return Outcome::no_match();
  return lower_plain_slice(b, op, n);
}

Outcome lower_reverse(Lowering& b, const Slice& op, const Node& n) {
  Value x = n.input(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Range& range = op.ranges[axis];
    if (range.covers(x.dim(axis))) continue;
    if (range != Range{x.dim(axis) - 1, x.dim(axis), -1}) return Outcome::no_match();
    x = b.emit("REVERSE_V2", {x, int32_list(b, {axis})}, x.type());
  }
  expect_one_dtype("REVERSE_V2", n, kMovable);
  expect_rank("REVERSE_V2", x.rank(), 8);
  return x;
}

}  // namespace

LoweringPatterns slice_patterns() {
  return {lowering_pattern<Slice, lower_static_slice>(), lowering_pattern<Slice, lower_strided_slice>(),
          lowering_pattern<Slice, lower_plain_slice>(), lowering_pattern<Slice, lower_reverse>()};
}

}  // namespace opfit::tflite::patterns
