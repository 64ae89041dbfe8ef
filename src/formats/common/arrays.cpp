#include "formats/common/arrays.h"

#include <algorithm>
#include <cmath>

#include "formats/common/operands.h"
#include "support/limits.h"
#include "support/lists.h"

namespace opfit {
namespace {

// The shape of an array once each blocked axis is split into (count, block), and the permutation that moves the block
// axes to the front.
struct Split {
  Shape shape;
  Perm blocks_first;
};

void require_blocks(const Ints& blocks, Value x) {
  const bool are_positive = std::all_of(blocks.begin(), blocks.end(), [](int64_t block) { return block > 0; });
  require(x.rank() > 1 && std::ssize(blocks) == x.rank() && are_positive && blocks[0] == 1,
          "the blocks {} do not suit {}", blocks, x.type());
}

Split split_into(const Shape& counts, const Ints& blocks) {
  Shape shape;
  Ints order;
  Ints others;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    others.push_back(std::ssize(shape));
    shape.push_back(counts[axis]);
    if (blocks[axis] == 1) continue;
    order.push_back(std::ssize(shape));
    shape.emplace_back(blocks[axis]);
  }
  order.insert(order.end(), others.begin(), others.end());
  return {shape, Perm(order)};
}

}  // namespace

Value scaled(Builder& b, Value x, double factor) {
  if (factor == 1) return x;
  if (!x.is_quantized() || factor == 0) return b.times(x, factor);
  int64_t zero_point = x.quantization().zero_point();
  if (factor < 0 && x.dtype() != DType::int16) zero_point = lowest(x.dtype()) + highest(x.dtype()) - zero_point;
  const auto scale = static_cast<float>(x.quantization().scale() * std::abs(factor));
  return b.binary(BinaryFn::mul, x, factor, {x.dtype(), Quantization::per_tensor(scale, zero_point)});
}

Value unary_with(Builder& b, UnaryFn fn, Value x, double alpha, double beta) {
  return b.add(Unary{fn, static_cast<float>(alpha), static_cast<float>(beta)}, x);
}

Value is_infinite(Builder& b, Value x, bool positive, bool negative) {
  if (!positive && !negative) return b.full(x.shape(), 0, DType::boolean);
  return b.equal(positive && negative ? b.unary(UnaryFn::abs, x) : x, positive ? kInfinity : -kInfinity);
}

Value normalized_groups(Builder& b, Value x, int64_t groups, float epsilon) {
  const Dim group_size = floor_div(x.dim(1), groups) * product(spatial_part(x.shape(), false));
  return b.add(Normalize{{2}, epsilon}, b.reshape(x, {x.dim(0), groups, group_size}));
}

Value positions(Builder& b, Dim count, int axis, int rank, DType dtype) {
  return b.along_axis(is_float(dtype) ? b.cast(b.iota(count), dtype) : b.iota(count, dtype), axis, rank);
}

Value one_hot(Builder& b, Value indices, Dim depth, int64_t axis, bool wraps) {
  const int rank = indices.rank() + 1;
  const int place = resolve_axis(axis, rank);
  indices = b.unsqueeze(indices, {place});
  if (wraps) indices = b.select(b.less(indices, 0), b.plus(indices, b.dim(depth, indices.dtype())), indices);
  return b.equal(indices, positions(b, depth, place, rank, indices.dtype()));
}

Value swap_last_axes(Builder& b, Value x) { return b.transpose(x, Perm::swapping(x.rank(), -2, -1)); }

Value rolled(Builder& b, Value x, int axis, Dim shift) {
  const Dim wrapped = floor_mod(shift, x.dim(axis));
  if (wrapped == 0) return x;
  const Values parts = b.split(x, axis, {x.dim(axis) - wrapped, wrapped});
  return b.reshape(b.concat({parts[1], parts[0]}, axis), x.shape());
}

Value pad_spatially(Builder& b, Value x, const Window& window, bool channels_last, double value) {
  return b.pad(x, spatial_shape(0, 0, window.before, channels_last), spatial_shape(0, 0, window.after, channels_last),
               PadMode::constant, value);
}

Value pad_with(Builder& b, Value x, const Shape& before, const Shape& after, Value filler) {
  filler = b.reshape(filler, {});
  if (const std::optional<double> value = known_scalar(filler))
    return b.pad(x, before, after, PadMode::constant, *value);
  const Value is_inside = b.less(0, b.pad(b.full(x.shape(), 1), before, after));
  return b.select(is_inside, b.pad(x, before, after), filler);
}

Value resolved_pattern(Builder& b, Value x, Value pattern, bool zero_copies) {
  Value sizes = b.cast(pattern, DType::int64);
  if (zero_copies) {
    Shape old = x.shape();
    old.resize(pattern.dim(0).value(), 0);
    sizes = b.select(b.equal(sizes, 0), b.dims(old), sizes);
  }
  const Value is_open = b.less(sizes, 0);
  const Value others = b.reduce(ReduceFn::prod, b.select(is_open, 1, sizes), {0});
  return b.select(is_open, b.divide(b.dim(x.type().count()), b.maximum(others, 1)), sizes);
}

Value reverse_sequences(Builder& b, Value x, Value lengths, int64_t batch_axis, int64_t time_axis) {
  const int time = resolve_axis(time_axis, x.rank());
  if (holds_only(lengths, x.dim(time))) return b.reverse(x, time);
  lengths = b.along_axis(lengths, resolve_axis(batch_axis, x.rank()), x.rank());
  const Value steps = positions(b, x.dim(time), time, x.rank(), lengths.dtype());
  const Value sources = b.select(b.less(steps, lengths), b.minus(b.minus(lengths, 1), steps), steps);
  return b.add(GatherElements{.axis = time}, {x, b.broadcast_to(sources, x.shape())});
}

Value running_total(Builder& b, Value x, const CumSum& along, double neutral, Combiner combine) {
  const Dim length = x.dim(along.axis);
  require(length.is_known(), "the length of its axis is {}; fix it with --shape", length);
  require(length.value() <= limits::kTensorBytes, "its axis is too long");
  const auto shifted = [&](int64_t distance) {
    Shape before(x.rank(), 0);
    Shape after(x.rank(), 0);
    (along.reverse ? after : before)[along.axis] = distance;
    return b.slice(b.pad(x, before, after, PadMode::constant, neutral), along.axis, along.reverse ? distance : 0,
                   length);
  };
  if (along.exclusive) x = shifted(1);
  for (int64_t distance = 1; distance < length.value(); distance *= 2) x = combine(b, x, shifted(distance));
  return x;
}

Value running_product(Builder& b, Value x, const CumSum& along) {
  return running_total(b, x, along, 1,
                       [](Builder& into, Value first, Value second) { return into.times(first, second); });
}

Value space_to_batch(Builder& b, Value x, const Ints& blocks) {
  require_blocks(blocks, x);
  Shape counts = x.shape();
  for (size_t axis = 0; axis < counts.size(); ++axis) counts[axis] = floor_div(counts[axis], blocks[axis]);
  const Split split = split_into(counts, blocks);
  counts[0] = counts[0] * element_count(blocks);
  return b.reshape(b.transpose(b.reshape(x, split.shape), split.blocks_first), counts);
}

Value batch_to_space(Builder& b, Value x, const Ints& blocks, const Shape& crop_before, const Shape& crop_after) {
  require_blocks(blocks, x);
  Shape sizes = x.shape();
  sizes[0] = floor_div(sizes[0], element_count(blocks));
  const Split split = split_into(sizes, blocks);
  Slice crop;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    sizes[axis] = sizes[axis] * blocks[axis];
    crop.ranges.push_back({checked_at(crop_before, axis, "its crops"),
                           sizes[axis] - crop_before[axis] - checked_at(crop_after, axis, "its crops")});
  }
  const Value apart = b.reshape(x, split.blocks_first.apply(split.shape));
  return b.add(crop, b.reshape(b.transpose(apart, split.blocks_first.inverse()), sizes));
}

}  // namespace opfit
