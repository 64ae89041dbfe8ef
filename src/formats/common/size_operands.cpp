#include "formats/common/size_operands.h"

#include <algorithm>

#include "support/lists.h"

namespace opfit {
namespace {

Dim only_element(Builder& b, Value x, bool is_size) {
  if (!x.type().is_static()) x = b.reshape(x, {1});
  require(x.type().count() == 1, "{} must be one number", x.type());
  return b.to_dims(x.is_float() ? b.cast(x, DType::int64) : x, is_size).at(0);
}

}  // namespace

Ints constant_ints(const Node& n, size_t index) { return n.input(index).constant().ints(); }

int axis_operand(const Node& n, size_t index, int rank) {
  const Ints axes = constant_ints(n, index);
  require(axes.size() == 1, "it has {} axes, not one", axes.size());
  return resolve_axis(axes[0], rank);
}

Dim single_dim(Builder& b, Value x) { return only_element(b, x, false); }
Dim single_size(Builder& b, Value x) { return only_element(b, x, true); }

Dim or_rest(Dim size, Dim rest) { return size.low() >= 0 ? size : size + max(min(-size, 1), 0) * (rest + 1); }

std::pair<Shape, Shape> paired_dims(Builder& b, Value pairs) {
  require(pairs.rank() == 2 && pairs.dim(1) == 2, "its padding has the shape {}, not [N,2]", pairs.shape());
  const Shape flat = b.to_dims(pairs, true);
  std::pair<Shape, Shape> columns;
  for (size_t i = 0; i < flat.size(); ++i) (i % 2 == 0 ? columns.first : columns.second).push_back(flat[i]);
  return columns;
}

Value reshape_by(Builder& b, Value x, Value sizes) {
  Shape shape = b.to_dims(sizes);
  const bool has_open_size = std::count(shape.begin(), shape.end(), Dim(-1)) > 0;
  Dim others = 1;
  for (const Dim size : shape) others = others * max(size, 1);
  for (Dim& size : shape) {
    if (!size.is_known() && !has_open_size) size = or_rest(size, floor_div(x.type().count(), others));
  }
  return b.reshape(x, shape);
}

Values split_by(Builder& b, Value x, int axis, Value sizes) {
  Shape lengths = b.to_dims(sizes);
  Dim rest = x.dim(axis);
  for (const Dim length : lengths) rest = rest - max(length, 0);
  for (Dim& length : lengths) length = or_rest(length, rest);
  return b.split(x, axis, lengths);
}

Value slice_by(Builder& b, Value x, Value begins, Value sizes) {
  const Shape starts = b.to_dims(begins, true);
  const Shape counts = b.to_dims(sizes);
  Slice op;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim start = checked_at(starts, axis, "its begins");
    op.ranges.push_back({start, or_rest(checked_at(counts, axis, "its sizes"), x.dim(axis) - start)});
  }
  return b.add(op, x);
}

Shape broadcast_sizes(Builder& b, Value first, Value second) {
  Shape longer = b.to_dims(first, true);
  Shape shorter = b.to_dims(second, true);
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  for (size_t i = 0, at = longer.size() - shorter.size(); i < shorter.size(); ++i, ++at) {
    longer[at] = broadcast(longer[at], shorter[i]);
  }
  return longer;
}

Value numbers_between(Builder& b, Value start, Value limit, Value step) {
  start = b.reshape(start, {});
  limit = b.reshape(limit, {});
  step = b.reshape(step, {});
  Dim count;
  if (start.is_float()) {
    const Value steps = b.unary(UnaryFn::abs, b.divide(b.minus(limit, start), step));
    count = single_size(b, b.cast(b.unary(UnaryFn::ceil, steps), DType::int32));
  } else {
    const Dim first = single_dim(b, start);
    const Dim end = single_dim(b, limit);
    count = max(-floor_div(first - end, single_dim(b, step)), 0);
  }
  return b.plus(b.times(b.cast(b.iota(count, DType::int32), start.dtype()), step), start);
}

}  // namespace opfit
