#include <algorithm>

#include "legalize/rewrites/parts.h"

// Rewrites that do the same work on other axes, or in smaller strides, for accelerators that are built for NHWC images.
namespace opfit {
namespace {

// [1, the axes before `first`, those from `first` to `last`, those after]: the middle ones become an image's width.
Value as_width(Builder& b, Value x, int first, int last) {
  const auto merged = [&](int from, int to) { return product({x.shape().begin() + from, x.shape().begin() + to}); };
  return b.reshape(x, {1, merged(0, first), merged(first, last + 1), merged(last + 1, x.rank())});
}

bool is_width(Value x, const Ints& axes) { return x.rank() == 4 && x.dim(0) == 1 && axes == Ints{2}; }

// Neighbouring axes reduce as the one axis that they merge into.
Outcome reduce_along_width(Builder& b, const Reduce& op, const Node& n) {
  const Value x = n.input(0);
  if (is_width(x, op.axes) || op.axes.back() - op.axes.front() >= std::ssize(op.axes)) return Outcome::no_match();
  const Value row = as_width(b, x, static_cast<int>(op.axes.front()), static_cast<int>(op.axes.back()));
  return b.reshape(b.add(Reduce{op.fn, {2}}, row, n.result_encoding()), n.output().shape());
}

// Splits a strided Slice into one Slice for each strided axis, with that axis reshaped to be an image's width.
Outcome step_along_width(Builder& b, const Slice& op, const Node& n) {
  Value x = n.input(0);
  Slice plain = op;
  Ints stepped;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (op.ranges[axis].step == 1) continue;
    stepped.push_back(axis);
    plain.ranges[axis] = Range::whole(x.dim(axis));
  }
  if (stepped.empty() || is_width(x, stepped)) return Outcome::no_match();
  x = b.add(plain, x);
  for (const int64_t each : stepped) {
    const auto axis = static_cast<int>(each);
    Shape shape = x.shape();
    shape[axis] = op.ranges[axis].count;
    x = b.reshape(b.slice(as_width(b, x, axis, axis), 2, op.ranges[axis]), shape);
  }
  return x;
}

// A Slice with a negative step, as a Concat of one Slice for each element.
Outcome reverse_as_concat(Builder& b, const Slice& op, const Node& n) {
  constexpr int64_t kMostCells = 32;
  const auto backwards = std::find_if(op.ranges.begin(), op.ranges.end(), [](const Range& r) { return r.step < 0; });
  if (backwards == op.ranges.end() || !backwards->count.is_known() || backwards->count == 0) return Outcome::no_match();
  if (backwards->count.value() > kMostCells) {
    return refuse("it would take {} slices, and at most {} are made", backwards->count, kMostCells);
  }
  const auto axis = static_cast<int>(backwards - op.ranges.begin());
  Values cells;
  for (int64_t i = 0; i < backwards->count.value(); ++i) {
    Slice cell = op;
    cell.ranges[axis] = {backwards->start + Dim(i * backwards->step), 1};
    cells.push_back(b.add(cell, n.input(0)));
  }
  return b.concat(cells, axis);
}

// A window with stride s * k gives every k-th cell of the one with stride s. The cells between are wasted work, so
// s is as large as accelerators commonly allow.
template <class Sliding>
Outcome stride_by_slicing(Builder& b, const Sliding& op, const Node& n) {
  constexpr int64_t kCommonStride = 3;
  Sliding finer = op;
  for (int64_t& stride : finer.window.strides) {
    int64_t part = std::min(stride, kCommonStride);
    while (stride % part != 0) --part;
    stride = part;
  }
  if (finer.window.strides == op.window.strides) return Outcome::no_match();

  const Value all = b.add(finer, n.inputs, n.result_encoding());
  Slice kept = Slice::whole(n.output().shape());
  for (int i = 0; i < op.window.rank(); ++i) {
    kept.ranges[first_spatial_axis(op.channels_last) + i].step = op.window.strides[i] / finer.window.strides[i];
  }
  return b.add(kept, all);
}

}  // namespace

Rewrites regrouping_rewrites() {
  return {
      rewrite<Reduce, reduce_along_width>("reduce-along-width", Fidelity::up_to_rounding),
      rewrite<Slice, step_along_width>("step-along-width", Fidelity::bit_exact),
      rewrite<Slice, reverse_as_concat>("reverse-as-concat", Fidelity::bit_exact),
      rewrite<Conv, stride_by_slicing<Conv>>("conv-stride-by-slicing", Fidelity::bit_exact),
      rewrite<Pool, stride_by_slicing<Pool>>("pool-stride-by-slicing", Fidelity::bit_exact),
  };
}

}  // namespace opfit
