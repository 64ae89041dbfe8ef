#include "formats/common/scatters.h"

#include <limits>

#include "support/lists.h"

namespace opfit {
namespace {

Value segments(Builder& b, Value x, Value ids, Dim count, Combine combine, double start) {
  require(ids.rank() <= x.rank(), "its segment ids have a higher rank than its data");
  Shape shape(x.shape().begin() + ids.rank(), x.shape().end());
  shape.insert(shape.begin(), count);
  return b.add(ScatterND{combine}, {b.full(shape, start, x.dtype()), b.unsqueeze(ids, {-1}), x});
}

double neutral_number(Combine combine, Value x) {
  if (combine == Combine::add) return 0;
  if (combine == Combine::mul) return 1;
  const bool is_largest = combine == Combine::min;
  if (x.is_float()) return is_largest ? std::numeric_limits<float>::max() : std::numeric_limits<float>::lowest();
  return static_cast<double>(is_largest ? highest(x.dtype()) : lowest(x.dtype()));
}

Value on_diagonal(Builder& b, Dim rows, Dim columns) {
  return b.equal(b.unsqueeze(b.iota(rows, DType::int32), {1}), b.iota(columns, DType::int32));
}

}  // namespace

Value scatter_into_zeros(Builder& b, const Shape& shape, Value indices, Value updates) {
  const DType dtype = updates.dtype() == DType::boolean ? DType::int32 : updates.dtype();
  const Value zeros = b.full(shape, 0, dtype);
  return b.cast(b.add(ScatterND{Combine::add}, {zeros, indices, b.cast(updates, dtype)}), updates.dtype());
}

Value sparse_to_dense(Builder& b, const Shape& shape, Value indices, Value values, Value background) {
  if (indices.rank() != 2) indices = b.reshape(indices, {-1, 1});
  const Value filled = b.broadcast_to(b.reshape(background, {}), shape);
  return b.add(ScatterND{}, {filled, indices, b.broadcast_to(values, {indices.dim(0)})});
}

Value sorted_segment_sums(Builder& b, Value x, Value ids) {
  const Dim count = checked_at(b.to_dims(b.reduce(ReduceFn::max, ids, {0}), true), 0, "its segment ids") + 1;
  return segments(b, x, ids, count, Combine::add, 0);
}

// Negative ids go to an extra first segment, which is then sliced off.
Value unsorted_segments(Builder& b, Value x, Value ids, Dim count, Combine combine) {
  ids = b.maximum(b.plus(ids, 1.0), 0.0);
  return b.slice(segments(b, x, ids, count + 1, combine, neutral_number(combine, x)), 0, 1, count);
}

Value diagonal_matrices(Builder& b, Value diagonal) {
  return b.select(on_diagonal(b, diagonal.dim(-1), diagonal.dim(-1)), b.unsqueeze(diagonal, {-1}), 0.0);
}

Value with_diagonal(Builder& b, Value x, Value diagonal) {
  require(diagonal.rank() > 0, "its diagonal is a scalar");
  Shape missing(diagonal.rank(), 0);
  missing.back() = x.dim(-2) - diagonal.dim(-1);
  const Value for_each_row = b.pad(diagonal, Shape(diagonal.rank(), 0), missing);
  return b.select(on_diagonal(b, x.dim(-2), x.dim(-1)), b.unsqueeze(for_each_row, {-1}), x);
}

}  // namespace opfit
