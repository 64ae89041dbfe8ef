#include <array>

#include "legalize/rewrites/parts.h"

// Rewrites ops that sample a tensor at computed positions into Gathers of its rows of channels.
namespace opfit {
namespace {

// A cell along one axis, and its interpolation weight. A null weight is 1.
struct Tap {
  Value cell;
  Value weight;
};

Value weighed(Builder& b, Value x, Value weight) { return !x ? weight : !weight ? x : b.times(x, weight); }

// [N, C, spatial...] as rows [N * cells, C], with the spatial sizes as int32 scalars.
struct Images {
  Value rows;
  Values sizes;
};

Images images_of(Builder& b, Value x) {
  const Shape sizes = spatial_part(x.shape(), false);
  Images images{b.reshape(b.transpose(x, Perm::to_channels_last(x.rank())), {x.dim(0) * product(sizes), x.dim(1)})};
  for (const Dim size : sizes) images.sizes.push_back(b.dim(size, DType::int32));
  return images;
}

// The rows at every combination of one tap from each axis, weighted.
Values sample_corners(Builder& b, const Images& images, Value image, const std::vector<std::vector<Tap>>& axes) {
  std::vector<Tap> corners{{image, {}}};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    std::vector<Tap> longer;
    for (const Tap& corner : corners) {
      const Value start = b.times(corner.cell, images.sizes[axis]);
      for (const Tap& tap : axes[axis]) {
        longer.push_back({b.plus(start, tap.cell), weighed(b, corner.weight, tap.weight)});
      }
    }
    corners = longer;
  }
  Values parts;
  for (const Tap& corner : corners) {
    parts.push_back(
        weighed(b, b.gather(images.rows, corner.cell, 0), corner.weight ? b.unsqueeze(corner.weight, {-1}) : Value()));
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
  const Value size = b.dim(cells, coordinate.dtype());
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
    if (op.border == Border::zeros)
      tap.weight = weighed(b, tap.weight, b.cast(b.equal(inside, tap.cell), size.dtype()));
    tap.cell = b.cast(inside, DType::int32);
  }
  return taps;
}

Outcome grid_sample_as_gathers(Builder& b, const GridSample& op, const Node& n) {
  const Value x = n.input(0);
  if (!x.is_float()) return Outcome::no_match();
  const int rank = x.rank() - 2;
  const Shape points = spatial_part(n.output().shape(), false);
  const Value grid = b.reshape(b.cast(n.input(1), x.dtype()), {x.dim(0), product(points), rank});
  std::vector<std::vector<Tap>> axes;
  for (int axis = 0; axis < rank; ++axis) {
    axes.push_back(grid_taps(b, op, b.pick(grid, 2, rank - 1 - axis), x.dim(axis + 2)));
  }
  const Value image = b.unsqueeze(b.iota(x.dim(0), DType::int32), {1});
  const Value sum = combine_all(b, BinaryFn::add, sample_corners(b, images_of(b, x), image, axes));
  return b.transpose(b.reshape(sum, spatial_shape(x.dim(0), x.dim(1), points, true)),
                     Perm::to_channels_first(x.rank()));
}

// Where each box begins along one axis of the image, and how long it is: [boxes, 1].
struct Span {
  Value start, length;
};

// The vertical span, then the horizontal one.
std::array<Span, 2> spans_of(Builder& b, const RoiAlign& op, Value boxes) {
  boxes = b.minus(b.times(boxes, op.spatial_scale), op.half_pixel ? 0.5 : 0.0);
  const auto span = [&](int64_t first) {
    const Value start = b.slice(boxes, 1, first, 1);
    const Value length = b.minus(b.slice(boxes, 1, first + 2, 1), start);
    return Span{start, op.half_pixel ? length : b.maximum(length, 1)};
  };
  return {span(1), span(0)};
}

// The cells around the points that lie `fractions` of the way along each box: [boxes, points], with a further axis of
// size 1 at `other_axis`.
std::vector<Tap> box_taps(Builder& b, const Span& span, Value fractions, Value cells, int other_axis) {
  const Value size = b.cast(cells, span.start.dtype());
  const Value position = b.unsqueeze(b.plus(span.start, b.times(span.length, fractions)), {other_axis});
  const Value counts =
      b.cast(b.binary(BinaryFn::logical_and, b.less_equal(-1, position), b.less_equal(position, size)), size.dtype());
  const Value inside = clamped(b, position, size);
  const Value below = b.unary(UnaryFn::floor, inside);
  const Value fraction = b.minus(inside, below);
  return {{b.cast(below, DType::int32), b.times(b.minus(1, fraction), counts)},
          {b.cast(clamped(b, b.plus(below, 1), size), DType::int32), b.times(fraction, counts)}};
}

// [boxes, points down, points across, C]
Value box_samples(Builder& b, PoolFn fn, const Images& images, Value image, const std::array<Span, 2>& spans,
                  Value down, Value across) {
  const Values corners = sample_corners(
      b, images, image,
      {box_taps(b, spans[0], down, images.sizes[0], 2), box_taps(b, spans[1], across, images.sizes[1], 1)});
  // The max mode takes the largest weighted corner, not the largest sample.
  return combine_all(b, fn == PoolFn::max ? BinaryFn::max : BinaryFn::add, corners);
}

Outcome roi_align_as_gathers(Builder& b, const RoiAlign& op, const Node& n) {
  const Value x = n.input(0);
  if (!x.is_float() || op.sampling_ratio == 0) return Outcome::no_match();
  const auto fractions = [&](int64_t bins) {
    const int64_t points = bins * op.sampling_ratio;
    return b.times(b.plus(b.iota(points, n.input(1).dtype()), 0.5), 1 / static_cast<double>(points));
  };
  const Value image = b.unsqueeze(b.cast(n.input(2), DType::int32), {1, 2});
  const Value samples = box_samples(b, op.fn, images_of(b, x), image, spans_of(b, op, n.input(1)), fractions(op.height),
                                    fractions(op.width));
  Pool pool{.fn = op.fn, .kernel = Ints(2, op.sampling_ratio), .window = Window::unit(2), .channels_last = true};
  pool.window.strides = pool.kernel;
  return b.transpose(b.add(pool, samples), Perm::to_channels_first(4));
}

// floor(top / bottom) of whole numbers, even where a runtime multiplies by a rounded reciprocal.
Value whole_quotient(Builder& b, Value top, Operand bottom) {
  return b.unary(UnaryFn::floor, b.divide(b.plus(top, 0.5), bottom));
}

// ceil(length / bins), and none for a box that is empty or reversed.
Value points_per_bin(Builder& b, const Span& span, int64_t bins) {
  const auto count = static_cast<double>(bins);
  return whole_quotient(b, b.plus(b.relu(b.unary(UnaryFn::ceil, span.length)), count - 1), count);
}

// With sampling_ratio 0 a bin has about one sampling point for each cell, so their number differs from box to box. Each
// iteration of the loop takes one point in every bin of every box, which needs no more memory than a ratio of 1.
Outcome roi_align_as_loop(Builder& b, const RoiAlign& op, const Node& n) {
  const Value x = n.input(0);
  if (!x.is_float() || op.sampling_ratio != 0) return Outcome::no_match();
  const bool is_max = op.fn == PoolFn::max;
  const Dim boxes = n.output().dim(0);
  const Dim spare = boxes.is_known() && boxes != 0 ? 0 : 1;  // not every runtime's loop can carry an empty tensor
  const std::array<Span, 2> spans = spans_of(b, op, b.pad(n.input(1), {0, 0}, {spare, 0}));
  const Value image = b.unsqueeze(b.pad(b.cast(n.input(2), DType::int32), {0}, {spare}), {1, 2});
  const Value tall = points_per_bin(b, spans[0], op.height);
  const Value wide = points_per_bin(b, spans[1], op.width);
  const Value points = b.times(tall, wide);
  const Images images = images_of(b, x);

  const auto take_point = [&](Builder& body, const Values& in) {
    const Value rows = in[2];
    const Value columns = in[3];
    const Value trip = body.cast(in[0], rows.dtype());
    const Value row = whole_quotient(body, trip, columns);
    const auto fractions = [&](int64_t bins, Value point, Value count) {
      const Value within_bin = body.divide(body.plus(point, 0.5), count);
      return body.divide(body.plus(body.iota(bins, trip.dtype()), within_bin), static_cast<double>(bins));
    };
    const Value samples = box_samples(body, op.fn, {in[4], {in[5], in[6]}}, in[7], {{{in[8], in[9]}, {in[10], in[11]}}},
                                      fractions(op.height, row, rows),
                                      fractions(op.width, body.minus(trip, body.times(row, columns)), columns));
    const Value next = body.binary(is_max ? BinaryFn::max : BinaryFn::add, in[1], samples);
    const Value has_point = body.unsqueeze(body.less(row, rows), {2, 3});
    return Values{body.scalar(1, DType::boolean), body.reshape(body.select(has_point, next, in[1]), in[1].shape())};
  };
  const Value trips = b.cast(b.maximum(b.reduce(ReduceFn::max, points, {0, 1}), 1), DType::int32);
  const Value start = b.full({image.dim(0), op.height, op.width, x.dim(1)}, is_max ? -kInfinity : 0, x.dtype());
  const Value total = b.loop(trips, Value(), {start},
                             {b.maximum(tall, 1), b.maximum(wide, 1), images.rows, images.sizes[0], images.sizes[1],
                              image, spans[0].start, spans[0].length, spans[1].start, spans[1].length},
                             take_point)[0];

  const Value count = b.unsqueeze(points, {2, 3});
  const Value pooled = b.select(b.less(0.0, count), is_max ? total : b.divide(total, b.maximum(count, 1)), 0.0);
  return b.transpose(b.slice(pooled, 0, 0, boxes), Perm::to_channels_first(4));
}

}  // namespace

Rewrites sampling_rewrites() {
  return {
      rewrite<GridSample, grid_sample_as_gathers>("grid-sample-as-gathers", Fidelity::up_to_rounding),
      rewrite<RoiAlign, roi_align_as_gathers>("roi-align-as-gathers", Fidelity::up_to_rounding),
      rewrite<RoiAlign, roi_align_as_loop>("roi-align-as-loop", Fidelity::up_to_rounding),
  };
}

}  // namespace opfit
