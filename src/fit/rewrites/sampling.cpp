#include "fit/rewrites/parts.h"

// Ops that read a tensor at computed positions, as Gathers of its rows of channels.
namespace opfit {
namespace {

// A cell along one axis, and how much it counts. A null weight is 1.
struct Tap {
  Value cell;
  Value weight;
};

Value weighed(Builder& b, Value x, Value weight) { return !x ? weight : !weight ? x : b.times(x, weight); }

// [N, C, spatial...] as [N * cells, C].
Value channel_rows(Builder& b, Value x) {
  const Dim rows = x.dim(0) * product(spatial_part(x.shape(), false));
  return b.reshape(b.transpose(x, Perm::to_channels_last(x.rank())), {rows, x.dim(1)});
}

// The rows at every combination of one tap from each axis, weighted.
Values sample_corners(Builder& b, Value x, Value image, const std::vector<std::vector<Tap>>& axes) {
  std::vector<Tap> corners{{image, {}}};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    std::vector<Tap> longer;
    for (const Tap& corner : corners) {
      const Value start = b.times(corner.cell, b.dim(x.shape()[axis + 2], Kind::int32));
      for (const Tap& tap : axes[axis]) {
        longer.push_back({b.plus(start, tap.cell), weighed(b, corner.weight, tap.weight)});
      }
    }
    corners = longer;
  }
  const Value rows = channel_rows(b, x);
  Values parts;
  for (const Tap& corner : corners) {
    parts.push_back(
        weighed(b, b.gather(rows, corner.cell, 0), corner.weight ? b.unsqueeze(corner.weight, {-1}) : Value()));
  }
  return parts;
}

Value combine_all(Builder& b, BinaryFn fn, const Values& parts) {
  Value result = parts[0];
  for (const Value part : std::span(parts).subspan(1)) result = b.binary(fn, result, part);
  return result;
}

Value clamped(Builder& b, Value position, Value size) { return b.minimum(b.relu(position), b.minus(size, 1)); }

Value reflected(Builder& b, Value position, Value size, bool align_corners) {
  const double low = align_corners ? 0 : -0.5;
  const Value span = align_corners ? b.maximum(b.minus(size, 1), 1e-6) : size;
  const Value folded = b.binary(BinaryFn::floor_mod, b.minus(position, low), b.times(span, 2));
  return b.plus(b.minus(span, b.unary(UnaryFn::abs, b.minus(folded, span))), low);
}

std::vector<Tap> grid_taps(Builder& b, const GridSample& op, Value coordinate, Dim cells) {
  const Value size = b.dim(cells, coordinate.kind());
  const Value unit = b.plus(coordinate, 1);
  Value position =
      op.align_corners ? b.times(b.times(unit, 0.5), b.minus(size, 1)) : b.times(b.minus(b.times(unit, size), 1), 0.5);
  if (op.sampling != Sampling::cubic && op.border == Border::reflection) {
    position = reflected(b, position, size, op.align_corners);
  }

  std::vector<Tap> taps;
  const Value below = b.unary(UnaryFn::floor, position);
  const Value fraction = b.minus(position, below);
  if (op.sampling == Sampling::nearest) {
    taps = {{b.unary(UnaryFn::round, position), {}}};
  } else if (op.sampling == Sampling::linear) {
    taps = {{below, b.minus(1, fraction)}, {b.plus(below, 1), fraction}};
  } else {
    for (const Value weight : cubic_weights(b, fraction, -0.75)) {
      const Value cell = b.plus(below, static_cast<double>(taps.size()) - 1);
      taps.push_back({op.border == Border::reflection ? reflected(b, cell, size, op.align_corners) : cell, weight});
    }
  }
  for (Tap& tap : taps) {
    const Value inside = clamped(b, tap.cell, size);
    if (op.border == Border::zeros) tap.weight = weighed(b, tap.weight, b.cast(b.equal(inside, tap.cell), size.kind()));
    tap.cell = b.cast(inside, Kind::int32);
  }
  return taps;
}

Outcome grid_sample_as_gathers(Builder& b, const GridSample& op, const Node& n) {
  const Value x = n.input(0);
  if (!x.is_float()) return Outcome::no_match();
  const int rank = x.rank() - 2;
  const Shape points = spatial_part(n.output().shape(), false);
  const Value grid = b.reshape(b.cast(n.input(1), x.kind()), {x.dim(0), product(points), rank});
  std::vector<std::vector<Tap>> axes;
  for (int axis = 0; axis < rank; ++axis) {
    axes.push_back(grid_taps(b, op, b.pick(grid, 2, rank - 1 - axis), x.dim(axis + 2)));
  }
  const Value image = b.unsqueeze(b.iota(x.dim(0), Kind::int32), {1});
  const Value sum = combine_all(b, BinaryFn::add, sample_corners(b, x, image, axes));
  return b.transpose(b.reshape(sum, spatial_shape(x.dim(0), x.dim(1), points, true)),
                     Perm::to_channels_first(x.rank()));
}

// The samples of each box along one axis: [boxes, bins * ratio], with a further axis of size 1 at `other_axis`.
std::vector<Tap> box_taps(Builder& b, const RoiAlign& op, Value from, Value to, int64_t bins, Dim cells,
                          int other_axis) {
  const Value size = b.dim(cells, from.kind());
  const int64_t samples = bins * op.sampling_ratio;
  const Value extent = op.half_pixel ? b.minus(to, from) : b.maximum(b.minus(to, from), 1);
  const Value steps = b.times(b.plus(b.iota(samples, from.kind()), 0.5), 1 / static_cast<double>(samples));
  const Value position = b.unsqueeze(b.plus(from, b.times(extent, steps)), {other_axis});
  const Value counts =
      b.cast(b.binary(BinaryFn::logical_and, b.less_equal(-1, position), b.less_equal(position, size)), from.kind());
  const Value inside = clamped(b, position, size);
  const Value below = b.unary(UnaryFn::floor, inside);
  const Value fraction = b.minus(inside, below);
  return {{b.cast(below, Kind::int32), b.times(b.minus(1, fraction), counts)},
          {b.cast(clamped(b, b.plus(below, 1), size), Kind::int32), b.times(fraction, counts)}};
}

Outcome roi_align_as_gathers(Builder& b, const RoiAlign& op, const Node& n) {
  const Value x = n.input(0);
  if (!x.is_float()) return Outcome::no_match();
  if (op.sampling_ratio <= 0) return refuse("with sampling_ratio 0 the number of samples differs from box to box");
  const Value boxes = b.minus(b.times(n.input(1), op.spatial_scale), op.half_pixel ? 0.5 : 0.0);
  const auto side = [&](int64_t index) { return b.slice(boxes, 1, index, 1); };
  const Value image = b.unsqueeze(b.cast(n.input(2), Kind::int32), {1, 2});
  const Values corners = sample_corners(b, x, image,
                                        {box_taps(b, op, side(1), side(3), op.height, x.dim(2), 2),
                                         box_taps(b, op, side(0), side(2), op.width, x.dim(3), 1)});
  // In its max mode ONNX takes the largest weighted corner, not the largest sample.
  const Value samples = combine_all(b, op.fn == PoolFn::max ? BinaryFn::max : BinaryFn::add, corners);
  Pool pool{.fn = op.fn, .kernel = Ints(2, op.sampling_ratio), .window = Window::unit(2), .channels_last = true};
  pool.window.strides = pool.kernel;
  return b.transpose(b.add(pool, samples), Perm::to_channels_first(4));
}

}  // namespace

Rewrites sampling_rewrites() {
  return {
      rewrite<GridSample, grid_sample_as_gathers>("grid-sample-as-gathers", Fidelity::exact),
      rewrite<RoiAlign, roi_align_as_gathers>("roi-align-as-gathers", Fidelity::exact),
  };
}

}  // namespace opfit
