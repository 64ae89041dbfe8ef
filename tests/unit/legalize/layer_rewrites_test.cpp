#include <algorithm>

#include "support/block_weights.h"
#include "support/rewriting.h"

// Rewrites of layers and of data movement, each in float32 and in int8.
namespace opfit::testing {
namespace {

constexpr double kRounding = 1e-5;

Type image(Random& r, int64_t channels, const Ints& sizes, bool channels_last) {
  return real_type(r, to_ints(spatial_shape(r.between(1, 2), channels, to_shape(sizes), channels_last)));
}

Encoding result_for(Random& r, Value x) { return x.is_quantized() ? r.quantized() : Encoding{}; }

// `op` on x, with weights that have a scale for each channel along `axis` where x is quantized.
Value layer(Random& r, Builder& b, const Op& op, Value x, const Shape& shape, int axis, int64_t outputs) {
  Tensor weights = r.floats(to_ints(shape), -0.3, 0.3);
  Tensor bias = r.floats({outputs}, -1, 1);
  if (x.is_quantized()) {
    std::vector<float> scales(shape[axis].value());
    for (float& scale : scales) scale = static_cast<float>(r.real(0.003, 0.006));
    weights = weights.converted({DType::int8, Quantization::per_axis(scales, Ints(scales.size(), 0), axis)});
    bias = bias.converted({DType::int32, Quantization::per_tensor(1e-4F, 0)});
  }
  return b.add(op, {x, b.constant(weights), b.constant(bias)}, result_for(r, x));
}

Value conv(Random& r, Builder& b, Value x, int64_t outputs, bool channels_last, int64_t groups = 1) {
  const Window window{{1, 1}, r.sizes(2, 1, 2), {1, 1}, {1, 1}};
  const Dim inputs = floor_div(channel_count(x.shape(), channels_last), groups);
  const Shape shape = spatial_shape(outputs, inputs, to_shape(r.sizes(2, 1, 3)), channels_last);
  return layer(r, b, Conv{window, groups, channels_last}, x, shape, 0, outputs);
}

Graph transposed_conv(Random& r, int64_t groups, int64_t size) {
  const bool last = r.chance();
  const int64_t stride = r.between(2, 3);
  const Window window{{stride, stride}, {1, 1}, to_shape(r.sizes(2, -1, 3)), to_shape(r.sizes(2, -2, 3))};
  const Shape shape = spatial_shape(2 * groups, 3, to_shape(r.sizes(2, 1, 5)), last);
  return graph_on(image(r, 2 * groups, {size, size}, last), [&](Builder& b, Value x) {
    return layer(r, b, ConvTranspose{window, groups, last}, x, shape, last ? 3 : 1, 3 * groups);
  });
}

TEST(ProductRewrites, GroupedAndDilatedConvolutions) {
  for_random_cases(40, [](Random& r) {
    const bool last = r.chance();
    const int64_t groups = r.between(2, 3);
    const Graph before = graph_on(image(r, groups * r.between(1, 2), {5, 6}, last), [&](Builder& b, Value x) {
      return conv(r, b, x, groups * r.between(1, 3), last, groups);
    });
    for (const char* name : {"groups-as-block-diagonal", "split-groups", "pad-before-conv"}) {
      expect_same(name, before, r, kRounding, 1);
    }
    if (before.nodes()[0]->as<Conv>()->window.dilations != Ints{1, 1}) {
      expect_same("dilate-kernel", before, r, kRounding, 1);
    }
    expect_same("groups-as-block-diagonal", transposed_conv(r, groups, 5), r, kRounding, 1);
  });
}

TEST(ProductRewrites, BlockDiagonalWeightsKnowTheirExtremes) {
  for_random_cases(40, [](Random& r) {
    const Encoding encoding = r.quantized();
    const Graph before = graph_on(floats({1, 2, 2, 4}).with_encoding(encoding), [&](Builder& b, Value x) {
      const Value weights = b.constant(r.tensor(floats({2, 1, 1, 2}).with_encoding(encoding)));
      return b.add(Conv{.window = Window::unit(2), .groups = 2, .channels_last = true}, {x, weights});
    });
    const Tensor weights = must_apply("groups-as-block-diagonal", before).nodes()[0]->input(1).constant();
    const Ints extremes = weights.extremes().ints();
    EXPECT_TRUE(weights.is_pending());
    EXPECT_EQ(extremes, (Ints{std::ranges::min(weights.ints()), std::ranges::max(weights.ints())}));
  });
}

TEST(ProductRewrites, TransposedConvolutions) {
  for_random_cases(60, [](Random& r) {
    const Graph before = transposed_conv(r, 1, 5);
    for (const char* name : {"transposed-conv-as-depth-to-space", "transposed-conv-as-conv"}) {
      EXPECT_EQ(count_ops(expect_same(name, before, r, kRounding, 1), "ConvTranspose"), 0);
    }
  });
}

TEST(ProductRewrites, MatrixProducts) {
  for_random_cases(40, [](Random& r) {
    const MatMul op{r.chance(), r.chance()};
    Ints sizes = r.sizes(r.between(0, 3), 1, 3);
    sizes.insert(sizes.end(), {4, 4});
    const Graph dense = graph_on(real_type(r, sizes), [&](Builder& b, Value x) {
      return layer(r, b, op, x, op.transpose_b ? Shape{3, 4} : Shape{4, 3}, op.transpose_b ? 0 : 1, 3);
    });
    EXPECT_EQ(count_ops(expect_same("matmul-as-conv", dense, r, kRounding, 1), "MatMul"), 0);

    const Type left = real_type(r, {2, r.one_of({1, 3}), 4, 4});
    const Type right = left.with_shape({r.between(1, 2), 3, 4, 4});
    EXPECT_EQ(count_ops(expect_same("matmul-per-batch", single_op(op, {left, right}), r, kRounding, 1), "MatMul"), 6);
    expect_same("matmul-as-sum-of-products", single_op(op, {left.dequantized(), right.dequantized()}), r, kRounding);
  });
}

// Six channels as a gather, a strided slice or a shuffle takes them.
Value selected(Random& r, Builder& b, Value x, int axis) {
  const int64_t form = r.between(0, 2);
  if (form == 0) return b.gather(x, b.ints(r.perm(6).axes()), axis);
  if (form == 1) return b.slice(x, axis, r.chance() ? Range{1, 3, 2} : Range{5, 4, -1});
  Shape parts = x.shape();
  parts[axis] = 3;
  parts.insert(parts.begin() + axis, 2);
  return b.reshape(b.transpose(b.reshape(x, parts), Perm::swapping(5, axis, axis + 1)), x.shape());
}

TEST(SelectionRewrites, KeepEveryValue) {
  for_random_cases(60, [](Random& r) {
    const bool last = r.chance();
    const int axis = last ? 3 : 1;
    const Type type = image(r, 6, {4, 5}, last);
    const Graph alone = graph_on(type, [&](Builder& b, Value x) { return selected(r, b, x, axis); });
    EXPECT_EQ(expect_same("select-by-conv", alone, r).size(), 1);
    EXPECT_EQ(count_ops(expect_same("select-by-slices", alone, r), "Gather"), 0);

    const Graph after_conv =
        graph_on(type, [&](Builder& b, Value x) { return selected(r, b, b.relu(conv(r, b, x, 6, last)), axis); });
    EXPECT_EQ(expect_same("select-in-weights-before", after_conv, r).size(), 2);
    const Graph before_conv =
        graph_on(type, [&](Builder& b, Value x) { return conv(r, b, selected(r, b, x, axis), 2, last); });
    EXPECT_EQ(expect_same("select-in-weights-after", before_conv, r, kRounding, 1).size(), 1);

    const DepthToSpace op{r.between(2, 3), r.one_of({BlockOrder::dcr, BlockOrder::crd}), last};
    expect_same("depth-to-space-as-transposed-conv", single_op(op, {image(r, 2 * op.block * op.block, {2, 3}, last)}),
                r);
  });
}

TEST(SelectionRewrites, ChannelsThatMayBeInfiniteAreNotMultipliedByZero) {
  for_random_cases(4, [](Random& r) {
    const Graph graph = graph_on(floats({1, 4, 5, 6}), [&](Builder& b, Value x) {
      return conv(r, b, b.gather(b.unary(UnaryFn::log, x), b.ints({5, 1, 3}), 3), 2, true);
    });
    EXPECT_THROW(must_apply("select-by-conv", graph), Refusal);
    EXPECT_THROW(must_apply("select-in-weights-after", graph), Refusal);
    EXPECT_NO_THROW(must_apply("select-by-slices", graph));
  });
}

TEST(FillRewrites, KeepEveryValue) {
  for_random_cases(40, [](Random& r) {
    const Type x = real_type(r, {2, 1, 1, 3});
    const Shape whole{2, r.between(2, 4), r.between(1, 4), 3};
    const Op op = r.chance() ? Op(Broadcast{whole}) : Op(Tile{{1, whole[1], whole[2], 1}});
    expect_same("broadcast-by-adding", single_op(op, {x}), r);
    const Graph product = graph_of({x, x.with_shape(whole)}, [&](Builder& b, const Values& in) {
      return Values{b.minus(in[1], b.add(op, in[0]))};
    });
    EXPECT_EQ(expect_same("broadcast-implicitly", product, r).size(), 1);

    Pad pad{to_shape(r.sizes(4, 0, 2)), {0, 1, 0, 0}, PadMode::constant, r.real(-9, 9)};
    expect_same("pad-by-shifting", single_op(pad, {x.dequantized()}), r, kRounding);
    if (r.chance()) pad.value = -kInfinity;
    expect_same("pad-by-adding-border", single_op(pad, {x}), r);
  });
}

TEST(WindowRewrites, Pools) {
  for_random_cases(60, [](Random& r) {
    const bool last = r.chance();
    const Ints sizes = r.sizes(2, 9, 13);
    const Type x = image(r, 2, sizes, last);
    Pool op{PoolFn::max, r.sizes(2, 3, 9), Window::unit(2), last};
    if (r.chance()) {
      op.window = op.window.same(to_shape(sizes), op.kernel);
    } else {
      op.window.strides = r.sizes(2, 1, 3);
    }
    EXPECT_EQ(count_ops(expect_same("max-pool-as-chain", single_op(op, {x}), r), "Pool"), 2);

    op = {r.one_of({PoolFn::max, PoolFn::average}), {r.one_of({4, 6, 9}), r.between(1, 8)}, Window::unit(2), last};
    op.window.strides = {op.kernel[0], r.between(1, 4)};
    expect_same("pool-in-stages", single_op(op, {x}), r, kRounding, op.fn == PoolFn::max ? 0 : 1);
    op.fn = PoolFn::average;
    expect_same("average-pool-as-conv", single_op(op, {x}), r, kRounding, 1);

    op.kernel = r.sizes(2, 3, 4);
    op.window = {r.sizes(2, 1, 3), {1, 1}, to_shape(r.sizes(2, 1, 2)), to_shape(r.sizes(2, 0, 2))};
    expect_same("pool-by-regions", single_op(op, {x.with_encoding(r.quantized())}, {}, r.quantized()), r);
    op.fn = PoolFn::max;
    const auto pooled = [&](Builder& b, Value y) { return b.add(op, r.chance() ? b.relu(y) : y); };
    expect_same("pad-max-pool-finitely", graph_on(x.dequantized(), pooled), r);
  });
}

TEST(WindowRewrites, Reductions) {
  for_random_cases(100, [](Random& r) {
    const Type x = real_type(r, r.sizes(r.between(1, 5), 1, 4));
    const int first = r.axis(x.rank());
    const Ints axes = axis_range(first, r.between(first + 1, x.rank()));
    const Reduce pooled{r.one_of({ReduceFn::max, x.is_quantized() ? ReduceFn::mean : ReduceFn::sum}), axes};
    EXPECT_EQ(count_ops(expect_same("reduce-as-pool", single_op(pooled, {x}), r, kRounding, 1), "Reduce"), 0);
    const Reduce summed{r.one_of({ReduceFn::mean, ReduceFn::sum}), axes};
    expect_same("reduce-as-conv", single_op(summed, {x}, {}, r.quantized()), r, kRounding, 1);
  });
}

TEST(UpsamplingRewrites, Resizes) {
  for_random_cases(60, [](Random& r) {
    const bool last = r.chance();
    const Ints sizes = r.sizes(2, 2, 4);
    const Ints factors{r.one_of({4, 6, 8}), r.between(1, 4)};
    const Type x = image(r, 2, sizes, last);
    Resize op{.sizes = {sizes[0] * factors[0], sizes[1] * factors[1]}, .channels_last = last};
    for (const char* name : {"resize-in-steps", "resize-as-copies", "resize-as-transposed-conv"}) {
      expect_same(name, single_op(op, {x}), r);
    }
    op.sampling = Sampling::linear;
    expect_same("resize-as-broadcast", single_op(op, {image(r, 3, {1, 1}, last)}), r, kRounding);
    EXPECT_THROW(must_apply("resize-in-steps", single_op(op, {x})), Refusal);
    op.coordinates = Coordinates::asymmetric;
    expect_same("resize-in-steps", single_op(op, {x}), r, kRounding, 1);
    op.coordinates = Coordinates::align_corners;
    op.sizes = {(sizes[0] - 1) * factors[0] + 1, (sizes[1] - 1) * factors[1] + 1};
    expect_same("resize-in-steps", single_op(op, {x}), r, kRounding, 1);
  });
}

TEST(HalvingRewrites, KeepEveryValue) {
  for_random_cases(30, [](Random& r) {
    const bool last = r.chance();
    const Graph before = graph_on(image(r, 9, {26, 26}, last), [&](Builder& b, Value x) {
      const int64_t form = r.between(0, 3);
      if (form == 0) return b.times(x, b.slice(x, r.axis(4), 0, 1));
      if (form == 1) return b.add(Pool{PoolFn::max, {2, 2}, Window::unit(2), last}, x);
      return conv(r, b, x, 9, last, r.one_of({1, 3, 9}));
    });
    EXPECT_EQ(count_ops(expect_same("halve-channels", before, r, kRounding, 1), "Concat"), 1);
    expect_same("halve-channels", transposed_conv(r, 1, 24), r, kRounding, 1);
  });
}

TEST(BlocksAsFloats, KeepsEveryValue) {
  for_random_cases(20, [](Random& r) {
    const BlockWeights weights = random_block_weights(r, 6);
    expect_same("blocks-as-floats", single_op(BlockMatMul{weights}, {floats({2, 3, weights.columns()})}), r, kRounding);
    const Tensor indices = Tensor::of_ints({5, -6, 2});
    expect_same("blocks-as-floats", single_op(BlockGather{weights, true}, {indices.type()}), {indices});
  });
}

}  // namespace
}  // namespace opfit::testing
