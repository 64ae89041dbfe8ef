#include <cmath>

#include "draft.h"

namespace opfit::testing {
namespace {

struct Image {
  Value x;
  bool channels_last;
  int rank;  // spatial
  int64_t channels;
  Shape sizes;
};

Image take_image(Draft& d, int rank, bool channels_last) {
  const Value x = d.take(
      {.least_rank = rank + 2, .most_rank = rank + 2, .fixed_axis = channels_last ? rank + 1 : 1, .least_size = 3});
  return {x, channels_last, rank, channel_count(x.shape(), channels_last).value(),
          spatial_part(x.shape(), channels_last)};
}

Image take_image(Draft& d) {
  const int rank = d.r.one_of({1, 2, 2, 2, 2, 3});
  return take_image(d, rank, d.r.chance());
}

Window random_window(Draft& d, const Image& image, const Ints& kernel, bool dilates) {
  Window window = Window::unit(image.rank);
  if (d.r.chance()) window.strides = d.r.sizes(image.rank, 1, 3);
  if (dilates) window.dilations = d.r.sizes(image.rank, 1, 2);
  if (d.r.chance(0.35)) return window.same(image.sizes, kernel, d.r.chance(0.2));
  for (int axis = 0; axis < image.rank && d.r.chance(0.8); ++axis) {
    window.before[axis] = d.r.between(0, kernel[axis] - 1);
    window.after[axis] = d.r.between(0, kernel[axis] - 1);
  }
  return window;
}

Value activated(Draft& d, Value y) { return d.r.chance(0.3) ? d.b.clip(y, 0, d.r.one_of({6.0, kInfinity})) : y; }

int64_t random_groups(Draft& d, int64_t channels) {
  return d.r.one_of<int64_t>({1, 1, channels, channels % 2 == 0 ? 2 : 1});
}

Value filter(Draft& d, const Image& image, int64_t first, int64_t second, const Ints& kernel) {
  const double spread = 1.5 / std::sqrt(static_cast<double>(element_count(kernel) * second));
  return d.weights(to_ints(spatial_shape(first, second, to_shape(kernel), image.channels_last)), spread);
}

void conv(Draft& d) {
  const Image image = take_image(d);
  const Ints kernel = d.r.sizes(image.rank, 1, 3);
  const int64_t groups = random_groups(d, image.channels);
  const int64_t outputs = groups * d.r.between(1, 3);
  Values inputs{image.x, filter(d, image, outputs, image.channels / groups, kernel)};
  if (!d.is_quantized() && d.r.chance(0.1)) inputs[1] = d.input(inputs[1].type(), -0.5, 0.5);
  if (d.r.chance(0.7)) inputs.push_back(d.weights({outputs}));
  const Window window = random_window(d, image, kernel, d.r.chance(0.3));
  d.offer(activated(d, d.b.add(Conv{window, groups, image.channels_last}, inputs)));
}

void conv_transpose(Draft& d) {
  const Image image = take_image(d);
  const Ints kernel = d.r.sizes(image.rank, 1, 4);
  const int64_t groups = random_groups(d, image.channels);
  const int64_t outputs = d.r.between(1, 3);
  Values inputs{image.x, filter(d, image, image.channels, outputs, kernel)};
  if (d.r.chance(0.7)) inputs.push_back(d.weights({outputs * groups}));
  Window window = Window::unit(image.rank);
  window.strides = d.r.sizes(image.rank, 1, image.rank == 3 ? 2 : 3);
  if (d.r.chance(0.2)) window.dilations = d.r.sizes(image.rank, 1, 2);
  if (d.r.chance(0.7)) {
    window.before = to_shape(d.r.sizes(image.rank, d.r.chance(0.1) ? -1 : 0, 1));
    window.after = to_shape(d.r.sizes(image.rank, -1, 1));
  }
  d.offer(activated(d, d.b.add(ConvTranspose{window, groups, image.channels_last}, inputs)));
}

void pool(Draft& d) {
  Image image = take_image(d);
  const Ints kernel = d.r.sizes(image.rank, 1, 3);
  const PoolFn fn = d.r.one_of({PoolFn::max, PoolFn::average});
  Window window = random_window(d, image, kernel, d.r.chance(0.15));
  for (int axis = 0; axis < image.rank; ++axis) {
    require(d.least(image.sizes[axis]) >= window.dilations[axis], "a window might hold only padding");
  }
  if (d.r.chance(0.15)) {
    const auto amounts = [&](const Shape& sizes) { return spatial_shape(0, 0, sizes, image.channels_last); };
    image.x = d.b.pad(image.x, amounts(window.before), amounts(window.after));
    window = window.unpadded();
  } else if (is_known(window.after) && d.r.chance(0.3)) {
    window = window.ceiled(image.sizes, kernel);
  }
  d.offer(d.b.add(Pool{fn, kernel, window, image.channels_last}, image.x), fn == PoolFn::max);
}

void resize(Draft& d) {
  const Image image = take_image(d);
  Resize op{.sampling =
                d.r.one_of({Sampling::nearest, Sampling::nearest, Sampling::linear, Sampling::linear, Sampling::cubic}),
            .coordinates = static_cast<Coordinates>(d.r.between(0, 4)),
            .channels_last = image.channels_last};
  if (op.sampling == Sampling::nearest) {
    op.rounding = static_cast<Rounding>(d.r.between(0, 3));
    if (d.r.chance(0.15)) op.coordinates = Coordinates::tf_half_pixel_for_nn;
  } else {
    op.antialias = d.r.chance(0.1);
  }
  if (op.sampling == Sampling::cubic) {
    op.cubic_a = d.r.one_of({-0.75F, -0.5F});
    op.exclude_outside = d.r.chance(0.3);
  }
  const bool by_scales = d.r.chance(0.4);
  const bool is_free = !by_scales && d.r.chance();
  if (is_free && op.sampling == Sampling::nearest && op.coordinates == Coordinates::half_pixel_symmetric) {
    op.coordinates = Coordinates::half_pixel;  // the same, but for how ties are rounded
  }
  for (const Dim size : image.sizes) {
    const int64_t halves = d.r.one_of({4, 4, 2, 8, 1, by_scales ? 3 : 6});
    op.sizes.push_back(is_free ? d.r.between(1, 9) : floor_div(size * halves, 2));
    if (by_scales) op.scales.push_back(static_cast<float>(halves) / 2);
  }
  d.offer(d.b.add(op, image.x));
}

void grid_sample(Draft& d) {
  const Image image = take_image(d, d.r.one_of({2, 2, 2, 3}), false);
  const GridSample op{static_cast<Sampling>(d.r.between(0, image.rank == 2 ? 2 : 1)),
                      static_cast<Border>(d.r.between(0, 2)), d.r.chance()};
  const Shape grid = spatial_shape(image.x.dim(0), image.rank, to_shape(d.r.sizes(image.rank, 1, 4)), true);
  d.offer(d.b.add(op, {image.x, d.operand({DType::float32, grid}, -1.4, 1.4)}));
}

void lrn(Draft& d) {
  const Image image = take_image(d);
  d.offer(d.b.add(
      Lrn{d.r.between(1, 5), 0.3F, d.r.one_of({0.5F, 0.75F}), d.r.one_of({1.0F, 2.0F}), image.channels_last}, image.x));
}

void mat_mul(Draft& d) {
  const MatMul op{d.r.chance(0.2), d.r.chance()};
  const int rank = d.r.one_of({2, 2, 3, 4});
  const Value x = d.take({.least_rank = rank, .most_rank = rank, .fixed_axis = rank - (op.transpose_a ? 2 : 1)});
  const Dim inner = x.dim(op.transpose_a ? -2 : -1);
  const int64_t columns = d.r.between(1, 6);
  Shape shape;
  if (d.r.chance(0.4)) {
    for (int axis = 0; axis < rank - 2; ++axis) shape.push_back(d.r.chance(0.7) ? x.dim(axis) : 1);
  }
  shape.push_back(op.transpose_b ? columns : inner);
  shape.push_back(op.transpose_b ? inner : columns);
  const double spread = 1.5 / std::sqrt(static_cast<double>(inner.value()));
  Values inputs{x, d.operand({DType::float32, shape}, -spread, spread)};
  if (d.r.chance()) inputs.push_back(d.weights({columns}));
  d.offer(activated(d, d.b.add(op, inputs)));
}

void recurrent(Draft& d) {
  Recurrent op{static_cast<Cell>(d.r.between(0, 2)), d.r.chance(0.3)};
  op.linear_before_reset = op.cell == Cell::gru && d.r.chance();
  const Value x = d.take({.least_rank = 3, .most_rank = 3, .fixed_axis = 2});
  const int64_t hidden = d.r.between(1, 4);
  const int64_t gates = hidden * gate_count(op.cell);
  Values inputs{x, d.weights({gates, x.dim(2).value()}, 0.5), d.weights({gates, hidden}, 0.5), d.weights({gates}),
                d.weights({gates})};
  const Shape state{x.dim(1), hidden};
  while (inputs.size() < (op.cell == Cell::lstm ? 7U : 6U)) {
    inputs.push_back(d.r.chance() ? d.b.full(state, 0) : d.operand({DType::float32, state}, -1, 1));
  }
  for (const Value y : d.b.add_all(op, inputs)) d.offer(y);
}

Value boxes(Draft& d, Shape shape, double reach) {
  shape.emplace_back(2);
  const Value corners = d.input({DType::float32, shape}, 0, reach);
  return d.b.concat({corners, d.b.plus(corners, d.input({DType::float32, shape}, 0.5, 3))}, -1);
}

void non_max_suppression(Draft& d) {
  const Ints sizes{d.r.between(1, 2), d.r.between(1, 3), d.r.between(1, 12)};
  const NonMaxSuppression op{d.r.between(1, 6), d.r.one_of({0.1F, 0.4F}),
                             d.r.one_of({0.3F, static_cast<float>(-kInfinity)})};
  d.end_with(d.b.add(op, {boxes(d, {sizes[0], sizes[2]}, 2), d.input({DType::float32, to_shape(sizes)}, 0, 1)}));
}

void roi_align(Draft& d) {
  const Image image = take_image(d, 2, false);
  const RoiAlign op{d.r.chance(0.7) ? PoolFn::average : PoolFn::max,
                    d.r.between(1, 3),
                    d.r.between(1, 3),
                    d.r.between(0, 2),
                    d.r.one_of({1.0F, 0.5F}),
                    d.r.chance()};
  const int64_t count = d.r.between(1, 4);
  d.offer(d.b.add(op, {image.x, boxes(d, {count}, 3), d.indices({count}, image.x.dim(0), false)}));
}

}  // namespace

std::vector<Maker> layer_makers() {
  return {{"conv", conv, true, 6},
          {"conv_transpose", conv_transpose, true, 2},
          {"pool", pool, true, 4},
          {"resize", resize, true, 4},
          {"grid_sample", grid_sample, false},
          {"lrn", lrn, false},
          {"mat_mul", mat_mul, true, 4},
          {"recurrent", recurrent, false},
          {"non_max_suppression", non_max_suppression, false},
          {"roi_align", roi_align, false}};
}

}  // namespace opfit::testing
