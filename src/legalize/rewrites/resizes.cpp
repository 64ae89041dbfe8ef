#include <algorithm>

#include "formats/common/nearest.h"
#include "formats/common/tables.h"
#include "legalize/rewrites/parts.h"

// A resize is separable: along each axis, each output cell is a weighted sum of a few input cells, with fixed weights.
namespace opfit {
namespace {

Value weighted_sum(Builder& b, Value x, int axis, const Values& indices, const Values& weights) {
  Value sum;
  for (size_t tap = 0; tap < indices.size(); ++tap) {
    const Value part = b.times(b.gather(x, indices[tap], axis), b.along_axis(weights[tap], axis, x.rank()));
    sum = sum ? b.plus(sum, part) : part;
  }
  return sum;
}

Value resize_fixed_axis(Builder& b, Value x, int axis, const Taps& taps, int64_t size) {
  constexpr int64_t kMostGathers = 4;
  if (taps.width == 1) {
    const bool is_same = x.dim(axis) == size && taps.indices == axis_range(0, size);
    return is_same ? x : b.gather(x, b.ints(taps.indices, DType::int32), axis);
  }
  const Value indices = b.reshape(b.ints(taps.indices, DType::int32), {size, taps.width});
  const Value weights = b.cast(b.constant(Tensor::of({size, taps.width}, taps.weights)), x.dtype());
  if (taps.width <= kMostGathers) {
    Values tap_indices;
    Values tap_weights;
    for (int64_t tap = 0; tap < taps.width; ++tap) {
      tap_indices.push_back(b.pick(indices, 1, tap));
      tap_weights.push_back(b.pick(weights, 1, tap));
    }
    return weighted_sum(b, x, axis, tap_indices, tap_weights);
  }
  return on_axis(b, x, axis, [&](Value folded) {
    return b.reduce(ReduceFn::sum, b.times(b.gather(folded, indices, 1), b.unsqueeze(weights, {2})), {2}, false);
  });
}

Value resize_dynamic_axis(Builder& b, const Resize& op, Value x, int spatial_axis) {
  require(!op.antialias && !(op.exclude_outside && op.sampling == Sampling::cubic),
          "antialias and exclude_outside need fixed sizes");
  const int axis = first_spatial_axis(op.channels_last) + spatial_axis;
  const Value positions = source_positions(b, op, spatial_axis, x.dim(axis));
  const auto index = [&](Value cell) { return clamped_indices(b, cell, x.dim(axis)); };
  if (op.sampling == Sampling::nearest) {
    return b.gather(x, index(rounded_positions(b, positions, op.rounding, kRoundingHalf - 0.5)), axis);
  }

  const Value below = b.unary(UnaryFn::floor, positions);
  const Value fraction = b.cast(b.minus(positions, below), x.dtype());
  if (op.sampling == Sampling::linear) {
    return weighted_sum(b, x, axis, {index(below), index(b.plus(below, 1))}, {b.minus(1, fraction), fraction});
  }
  return weighted_sum(b, x, axis,
                      {index(b.minus(below, 1)), index(below), index(b.plus(below, 1)), index(b.plus(below, 2))},
                      cubic_weights(b, fraction, op.cubic_a));
}

Outcome resize_as_gathers(Builder& b, const Resize& op, const Node& n) {
  Value x = n.input(0);
  if (op.sampling != Sampling::nearest && !x.is_float()) return Outcome::no_match();
  for (int i = 0; i < std::ssize(op.sizes); ++i) {
    const int axis = first_spatial_axis(op.channels_last) + i;
    const Dim size = op.sizes[i];
    if (size == x.dim(axis) && (op.scales.empty() || op.scales[i] == 1)) continue;
    x = size.is_known() && x.dim(axis).is_known()
            ? resize_fixed_axis(b, x, axis, op.taps(i, table_length(x.dim(axis)), table_length(size)), size.value())
            : resize_dynamic_axis(b, op, x, i);
  }
  return b.convert(x, n.output().encoding());
}

}  // namespace

Rewrites resize_rewrites() {
  return {rewrite<Resize, resize_as_gathers>("resize-as-gathers", Fidelity::up_to_rounding)};
}

}  // namespace opfit
