#include "formats/onnx/import/ragged_list.h"

#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

constexpr DType kIndex = DType::int32;

Value from(Builder& b, Value x, Dim first) { return b.slice(x, 0, first, x.dim(0) - first); }

Value flattened(Builder& b, Value x) { return b.reshape(x, {x.type().count()}); }

// Uses Gather and not Slice, because LiteRT checks shapes even in a branch that is not taken, where the row may not
// exist.
Value row_of(Builder& b, const RaggedList& list, Dim index) { return b.gather(list.table, b.dim(index, kIndex), 0); }

// Where the element at `position` starts in the data, which is where the one before it ends.
Dim start_of(Builder& b, const RaggedList& list, Dim position) {
  if (position == list.length()) return list.data.dim(0);
  return single_size(b, b.pick(row_of(b, list, position), 0, 0));
}

Shape shape_at(Builder& b, const RaggedList& list, Dim position) {
  Shape shape = to_shape(list.sizes);
  const Value row = row_of(b, list, position + 1);
  for (int axis = 0; axis < list.rank(); ++axis) {
    if (shape[axis] == kVaries) shape[axis] = single_size(b, b.pick(row, 0, axis + 1));
  }
  return shape;
}

// Adds `distance` to the end offsets in these table rows, for elements that have moved in the data.
Value moved(Builder& b, Value rows, Dim distance) {
  Shape change(rows.dim(1).value(), 0);
  change[0] = distance;
  return b.plus(rows, b.dims(change, kIndex));
}

// A split of one axis of a tensor into consecutive pieces. The tensor is viewed as [outer, total, inner].
struct Pieces {
  Pieces(Builder& b, Value given_lengths, Dim total)
      : lengths(given_lengths), starts(b.add(CumSum{.exclusive = true}, lengths)) {
    // The owner of an index is the number of pieces that start at or before it, less one. This skips empty pieces.
    const Value marks =
        b.add(ScatterND{.combine = Combine::add},
              {b.full({total + 1}, 0, kIndex), b.unsqueeze(starts, {1}), b.full(lengths.shape(), 1, kIndex)});
    owners = b.minus(b.slice(b.add(CumSum{}, marks), 0, 0, total), 1.0);
  }

  Value lengths;
  Value starts;
  Value owners;  // for each index along the axis, the piece that contains it
};

// For each row (of `inner` elements) of the concatenated tensor, the index of that row in the list's data.
Value places_in_list(Builder& b, const Pieces& pieces, Dim outer, Dim total) {
  const Value start = b.gather(pieces.starts, pieces.owners, 0);
  const Value length = b.gather(pieces.lengths, pieces.owners, 0);
  const Value in_first_block = b.plus(b.times(start, b.dim(outer - 1, kIndex)), b.iota(total, kIndex));
  return b.plus(in_first_block, b.times(positions(b, outer, 0, 2, kIndex), length));
}

// The inverse of places_in_list.
Value places_in_tensor(Builder& b, const Pieces& pieces, Dim outer, Dim total) {
  const Value owners = flattened(b, b.broadcast_to(b.unsqueeze(pieces.owners, {1}), {total, outer}));
  const Value start = b.gather(pieces.starts, owners, 0);
  const Value length = b.gather(pieces.lengths, owners, 0);
  const Value within = b.minus(b.iota(total * outer, kIndex), b.times(start, b.dim(outer, kIndex)));
  const Value block = b.divide(within, length);
  return b.plus(b.plus(start, within), b.times(block, b.minus(b.dim(total, kIndex), length)));
}

// Builds a list from its elements' data. `counts` has each element's number of values, and `shapes` its shape as a row.
RaggedList list_of(Builder& b, Value contents, Value counts, Value shapes, const Ints& sizes) {
  const RaggedList start = RaggedList::empty(b, contents.dtype(), sizes);
  const Value ends = b.unsqueeze(b.plus(b.add(CumSum{}, counts), 1.0), {1});
  return {b.concat({start.data, flattened(b, contents)}, 0), b.concat({start.table, b.concat({ends, shapes}, 1)}, 0),
          sizes};
}

}  // namespace

Ints fixed_sizes(const Shape& shape) {
  Ints sizes;
  for (const Dim size : shape) sizes.push_back(size.is_known() ? size.value() : kVaries);
  return sizes;
}

Ints common_sizes(const Ints& first, const Ints& second) {
  require(first.size() == second.size(), "a sequence that changes at run time holds tensors of ranks {} and {}",
          first.size(), second.size());
  Ints sizes = first;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != second[axis]) sizes[axis] = kVaries;
  }
  return sizes;
}

RaggedList RaggedList::empty(Builder& b, DType dtype, Ints sizes) {
  Ints dummy(sizes.size() + 1, 0);
  dummy[0] = 1;
  return {b.full({1}, 0, dtype), b.unsqueeze(b.ints(dummy, kIndex), {0}), std::move(sizes)};
}

RaggedList RaggedList::of_rows(Builder& b, Value stack) {
  const Dim count = stack.dim(0);
  const Shape shape = part_of(stack.shape(), 1, stack.rank());
  return list_of(b, stack, b.broadcast_to(b.dim(product(shape), kIndex), {count}),
                 b.broadcast_to(b.dims(shape, kIndex), {count, std::ssize(shape)}), fixed_sizes(shape));
}

RaggedList RaggedList::of_pieces(Builder& b, Value x, int axis, Value lengths) {
  lengths = b.cast(lengths, kIndex);
  const Dim outer = product(part_of(x.shape(), 0, axis));
  const Dim inner = product(part_of(x.shape(), axis + 1, x.rank()));
  const Dim total = x.dim(axis);
  const Value contents = outer == 1 ? x
                                    : b.gather(b.reshape(x, {outer * total, inner}),
                                               places_in_tensor(b, Pieces(b, lengths, total), outer, total), 0);
  const Value on_axis = b.dims(rules::with_size(Shape(x.rank(), 0), axis, 1), kIndex);
  const Value off_axis = b.dims(rules::with_size(x.shape(), axis, 0), kIndex);
  Ints sizes = fixed_sizes(x.shape());
  sizes[axis] = kVaries;
  return list_of(b, contents, b.times(lengths, b.dim(outer * inner, kIndex)),
                 b.plus(b.times(b.unsqueeze(lengths, {1}), on_axis), off_axis), sizes);
}

Value RaggedList::at(Builder& b, Dim position) const {
  const Shape shape = shape_at(b, *this, position);
  return b.reshape(b.slice(data, 0, start_of(b, *this, position), product(shape)), shape);
}

RaggedList RaggedList::with(Builder& b, Dim position, Value element) const {
  const Ints common = common_sizes(sizes, fixed_sizes(element.shape()));
  const Dim start = start_of(b, *this, position);
  const Dim count = element.type().count();
  const Value row = b.unsqueeze(b.dims(joined({start + count}, element.shape()), kIndex), {0});
  return {b.concat({b.slice(data, 0, 0, start), flattened(b, element), from(b, data, start)}, 0),
          b.concat({b.slice(table, 0, 0, position + 1), row, moved(b, from(b, table, position + 1), count)}, 0),
          common};
}

RaggedList RaggedList::without(Builder& b, Dim position) const {
  const Dim start = start_of(b, *this, position);
  const Dim end = start_of(b, *this, position + 1);
  return {b.concat({b.slice(data, 0, 0, start), from(b, data, end)}, 0),
          b.concat({b.slice(table, 0, 0, position + 1), moved(b, from(b, table, position + 2), start - end)}, 0),
          sizes};
}

Value RaggedList::stacked(Builder& b) const {
  return b.reshape(from(b, data, 1), joined({length()}, shape_at(b, *this, 0)));
}

Value RaggedList::joined_along(Builder& b, int axis) const {
  const Value lengths = b.pick(table, 1, axis + 1);  // the dummy is a piece of length 0
  const Dim total = single_size(b, b.pick(b.add(CumSum{}, lengths), 0, -1));
  const Shape shape = rules::with_size(shape_at(b, *this, 0), axis, total);
  const Dim outer = product(part_of(shape, 0, axis));
  if (outer == 1) return b.reshape(from(b, data, 1), shape);
  const Value rows = b.reshape(from(b, data, 1), {outer * total, product(part_of(shape, axis + 1, rank()))});
  return b.reshape(b.gather(rows, places_in_list(b, Pieces(b, lengths, total), outer, total), 0), shape);
}

}  // namespace opfit::onnx::importing
