#include "formats/tflite/raise/operands.h"

namespace opfit::tflite::raising {
namespace {

Value pooled(Builder& b, const Node& n, PoolFn fn, Value x) {
  const Attributes& options = n.attributes;
  const Ints kernel{options.integer("filter_height"), options.integer("filter_width")};
  Window window = Window::unit(2);
  window.strides = {options.integer("stride_h"), options.integer("stride_w")};
  return b.add(Pool{fn, kernel, padded(window, options.text("padding"), x, kernel), true}, x);
}

template <PoolFn Fn>
Outcome raise_pool(Builder& b, const Node& n) {
  return fused(b, n, pooled(b, n, Fn, stored_input(b, n, 0)));
}

Outcome raise_l2_pool(Builder& b, const Node& n) {
  return fused(b, n, b.unary(UnaryFn::sqrt, pooled(b, n, PoolFn::average, b.times(n.input(0), n.input(0)))));
}

template <Sampling How>
Outcome raise_resize(Builder& b, const Node& n) {
  const bool aligns = n.attributes.flag("align_corners");
  const bool centres = n.attributes.flag("half_pixel_centers");
  if (aligns && centres) return refuse("align_corners and half_pixel_centers are both set");
  Resize op{.sizes = b.to_dims(n.input(1), true), .sampling = How, .channels_last = true};
  const Coordinates centred = How == Sampling::nearest ? Coordinates::tf_half_pixel_for_nn : Coordinates::half_pixel;
  op.coordinates = aligns ? Coordinates::align_corners : centres ? centred : Coordinates::asymmetric;
  if (How == Sampling::nearest) op.rounding = aligns ? Rounding::round_prefer_ceil : Rounding::floor;
  return b.add(op, stored_input(b, n, 0));
}

template <class T>
Outcome raise_blocks(Builder& b, const Node& n) {
  return b.add(T{.block = n.attributes.integer("block_size"), .channels_last = true}, n.input(0));
}

Outcome raise_lrn(Builder& b, const Node& n) {
  const Attributes& options = n.attributes;
  const int64_t size = 2 * options.integer("radius") + 1;
  return b.add(Lrn{.size = size,
                   .alpha = static_cast<float>(options.number("alpha") * static_cast<double>(size)),
                   .beta = static_cast<float>(options.number("beta")),
                   .bias = static_cast<float>(options.number("bias")),
                   .channels_last = true},
               n.input(0));
}

struct Blocks {
  Shape sizes;
  Shape before, after;  // for every axis
  Perm to_batch;        // from [N, rows, block height, columns, block width, C] to [block height, block width, N, ...]
};

Blocks blocks_of(Builder& b, const Node& n) {
  const Shape sizes = to_shape(constant_ints(n, 1));
  auto [before, after] = paired_dims(b, n.input(2));
  const auto count = std::ssize(sizes);
  require(count + 2 == n.input(0).rank() && before.size() == sizes.size(), "its blocks {} do not suit {}", sizes,
          n.input(0).type());
  for (const Dim size : sizes) require(size.low() > 0, "its blocks are {}", sizes);
  Ints order;
  for (int64_t i = 0; i < count; ++i) order.push_back(2 * i + 2);
  order.push_back(0);
  for (int64_t i = 0; i <= count; ++i) order.push_back(2 * i + 1);
  return {sizes, spatial_shape(0, 0, before, true), spatial_shape(0, 0, after, true), Perm(order)};
}

Outcome raise_space_to_batch(Builder& b, const Node& n) {
  const Blocks blocks = blocks_of(b, n);
  const Value x = b.pad(stored_input(b, n, 0), blocks.before, blocks.after);
  Shape split{x.dim(0)};
  Shape rows;
  for (size_t i = 0; i < blocks.sizes.size(); ++i) {
    rows.push_back(floor_div(x.shape()[i + 1], blocks.sizes[i]));
    split.insert(split.end(), {rows.back(), blocks.sizes[i]});
  }
  split.push_back(x.dim(-1));
  return b.reshape(b.transpose(b.reshape(x, split), blocks.to_batch),
                   spatial_shape(x.dim(0) * product(blocks.sizes), x.dim(-1), rows, true));
}

Outcome raise_batch_to_space(Builder& b, const Node& n) {
  Blocks blocks = blocks_of(b, n);
  const Value x = n.input(0);
  Shape joined = x.shape();
  joined[0] = floor_div(x.dim(0), product(blocks.sizes));
  Shape split = blocks.sizes;
  split.insert(split.end(), joined.begin(), joined.end());
  for (size_t i = 0; i < blocks.sizes.size(); ++i) joined[i + 1] = joined[i + 1] * blocks.sizes[i];
  Slice crop;
  for (int axis = 0; axis < x.rank(); ++axis) {
    crop.ranges.push_back({blocks.before[axis], joined[axis] - blocks.before[axis] - blocks.after[axis]});
  }
  return b.add(crop, b.reshape(b.transpose(b.reshape(x, split), blocks.to_batch.inverse()), joined));
}

}  // namespace

Mappings spatial_mappings() {
  return {
      {"AVERAGE_POOL_2D", raise_pool<PoolFn::average>},    {"BATCH_TO_SPACE_ND", raise_batch_to_space, kStays},
      {"DEPTH_TO_SPACE", raise_blocks<DepthToSpace>},      {"L2_POOL_2D", raise_l2_pool, kStays},
      {"LOCAL_RESPONSE_NORMALIZATION", raise_lrn},         {"MAX_POOL_2D", raise_pool<PoolFn::max>},
      {"RESIZE_BILINEAR", raise_resize<Sampling::linear>}, {"RESIZE_NEAREST_NEIGHBOR", raise_resize<Sampling::nearest>},
      {"SPACE_TO_BATCH_ND", raise_space_to_batch, kStays}, {"SPACE_TO_DEPTH", raise_blocks<SpaceToDepth>},
  };
}

}  // namespace opfit::tflite::raising
