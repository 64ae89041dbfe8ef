#include "support/rewriting.h"

namespace opfit::testing {
namespace {

Window random_window(Random& r, int rank) {
  Window window{r.sizes(rank, 1, 3), r.sizes(rank, 1, 2), to_shape(r.sizes(rank, 0, 1)), to_shape(r.sizes(rank, 0, 1))};
  window.dilations[0] = 2;
  window.after[0] = 1;
  return window;
}

Type image(Random& r, int64_t channels, int rank, bool channels_last) {
  return {DType::float32, spatial_shape(r.between(1, 2), channels, to_shape(r.sizes(rank, 5, 7)), channels_last)};
}

// Two channels go into each group, and three come out.
template <class Convolution>
Graph convolution(Random& r, int rank, int64_t groups, bool channels_last) {
  Convolution op{.window = random_window(r, rank), .groups = groups, .channels_last = channels_last};
  constexpr bool kTransposed = std::is_same_v<Convolution, ConvTranspose>;
  if (kTransposed) op.window.after.back() = r.between(-1, 2);
  const Shape kernel = to_shape(r.sizes(rank, 1, 3));
  const Shape weights = spatial_shape(groups * (kTransposed ? 2 : 3), kTransposed ? 3 : 2, kernel, channels_last);
  return single_op(op, {image(r, 2 * groups, rank, channels_last)},
                   {r.floats(to_ints(weights)), r.floats({3 * groups})});
}

Pool random_pool(Random& r, int rank) {
  return {r.one_of({PoolFn::max, PoolFn::average}), r.sizes(rank, 2, 3), random_window(r, rank), r.chance()};
}

Resize random_resize(Random& r, int rank) {
  return {.sizes = to_shape(r.sizes(rank, 1, 12)),
          .sampling = r.one_of({Sampling::nearest, Sampling::linear, Sampling::cubic}),
          .coordinates = static_cast<Coordinates>(r.between(0, 4)),
          .rounding = static_cast<Rounding>(r.between(0, 3)),
          .channels_last = r.chance()};
}

int any_rank(Random& r) { return static_cast<int>(r.between(1, 3)); }

TEST(ConvolutionRewrites, KeepEveryValue) {
  for_random_cases(25, [](Random& r) {
    for (const char* name : {"pad-before-conv", "dilate-kernel", "split-groups", "change-layout"}) {
      expect_same(name, convolution<Conv>(r, any_rank(r), r.between(2, 3), r.chance()), r, 1e-5);
    }
    expect_same("conv-by-layers", convolution<Conv>(r, 3, r.between(1, 2), true), r, 1e-5);
    expect_same("add-unit-height", convolution<Conv>(r, 1, r.between(1, 2), r.chance()), r, 1e-5);
  });
}

TEST(ConvolutionRewrites, EqualizeDilations) {
  for_random_cases(25, [](Random& r) {
    const int axis = static_cast<int>(r.between(0, 1));
    Conv op{.window = Window::unit(2)};
    op.window.dilations[axis] = r.between(2, 4);
    op.window.before = {r.between(0, 1), r.between(0, 1)};
    Ints kernel{2, 3, 1, 1};
    kernel[2 + axis] = r.between(2, 3);
    const Graph after =
        expect_same("equalize-dilations", single_op(op, {floats({1, 3, 10, 9})}, {r.floats(kernel)}), r);
    EXPECT_EQ(after.nodes()[0]->as<Conv>()->window.dilations, Ints(2, op.window.dilations[axis]));
  });
}

TEST(ConvolutionRewrites, TransposedOnesKeepEveryValue) {
  for_random_cases(25, [](Random& r) {
    for (const char* name : {"dilate-transposed-kernel", "split-transposed-groups", "change-layout"}) {
      expect_same(name, convolution<ConvTranspose>(r, any_rank(r), 2, r.chance()), r, 1e-5);
    }
    const Graph before = convolution<ConvTranspose>(r, any_rank(r), r.between(1, 3), r.chance());
    EXPECT_EQ(count_ops(expect_same("transposed-conv-as-conv", before, r, 1e-5), "ConvTranspose"), 0);
    expect_same("add-unit-height", convolution<ConvTranspose>(r, 1, 1, r.chance()), r, 1e-5);
  });
}

TEST(ConvolutionRewrites, MatrixProducts) {
  for_random_cases(20, [](Random& r) {
    const MatMul op{r.chance(), r.chance()};
    expect_same("add-bias-after", single_op(op, {floats({2, 4, 4})}, {r.floats({4, 4}), r.floats({4})}), r, 1e-5);
    const Types integers{{DType::int32, {2, 3, 3}}, {DType::int32, r.chance() ? Shape{3, 3} : Shape{1, 3, 3}}};
    expect_same("integer-matmul-as-sum-of-products", single_op(op, integers), r);
  });
}

TEST(PoolRewrites, KeepEveryValue) {
  for_random_cases(60, [](Random& r) {
    const int rank = any_rank(r);
    Pool op = random_pool(r, rank);
    Type x = image(r, 2, rank, op.channels_last);
    if (op.fn == PoolFn::max && r.chance()) x = x.with_encoding(r.quantized());
    expect_same("pad-before-pool", single_op(op, {x}), r, 1e-5);
    expect_same("change-layout", single_op(op, {x}), r, 1e-5);
    if (rank == 1) expect_same("add-unit-height", single_op(op, {x}), r, 1e-5);
    op.window = op.window.unpadded();
    EXPECT_EQ(count_ops(expect_same("pool-as-slices", single_op(op, {x}), r, 1e-5), "Pool"), 0);
  });
}

TEST(PoolRewrites, LrnAsArithmetic) {
  for_random_cases(20, [](Random& r) {
    const Lrn op{r.between(1, 5), 0.3F, 0.75F, 1.5F, r.chance()};
    expect_same("lrn-as-arithmetic", single_op(op, {image(r, 6, 2, op.channels_last)}), r, 1e-5);
  });
}

TEST(ResizeRewrites, FixedSizes) {
  for_random_cases(120, [](Random& r) {
    const int rank = any_rank(r);
    Resize op = random_resize(r, rank);
    op.antialias = op.sampling != Sampling::nearest && r.chance();
    const Graph before = single_op(op, {image(r, 2, rank, op.channels_last)});
    EXPECT_EQ(count_ops(expect_same("resize-as-gathers", before, r, 1e-5), "Resize"), 0);
    if (rank == 1) expect_same("add-unit-height", before, r, 1e-5);
  });
}

TEST(ResizeRewrites, DynamicSizes) {
  for_random_cases(120, [](Random& r) {
    Resize op = random_resize(r, 1);
    const Dim length = Dim::input_symbol();
    if (r.chance()) op.sizes = {length * 2};
    const Graph before = single_op(op, {{DType::float32, spatial_shape(1, 2, {length}, op.channels_last)}});
    const Tensor x = r.floats(to_ints(spatial_shape(1, 2, {r.between(1, 8)}, op.channels_last)));
    expect_same("resize-as-gathers", before, {x}, 1e-5);
  });
}

TEST(SamplingRewrites, GridSampleAsGathers) {
  for_random_cases(100, [](Random& r) {
    const GridSample op{static_cast<Sampling>(r.between(0, 2)), static_cast<Border>(r.between(0, 2)), r.chance()};
    const int rank = op.sampling == Sampling::cubic ? 2 : static_cast<int>(r.between(2, 3));
    const Tensor x = r.tensor(image(r, 3, rank, false));
    const Tensor grid = r.floats(to_ints(spatial_shape(x.shape()[0], rank, Shape(rank, 3), true)), -2.5, 2.5);
    expect_same("grid-sample-as-gathers", single_op(op, {x.type(), grid.type()}), {x, grid}, 1e-5);
  });
}

TEST(SamplingRewrites, RoiAlignAsLoop) {
  for_random_cases(40, [](Random& r) {
    const RoiAlign op{r.one_of({PoolFn::max, PoolFn::average}), r.between(1, 3), 2, 0, 0.5F, r.chance()};
    const Tensors inputs{r.floats({2, 3, 6, 7}), r.floats({4, 4}, -4, 18), r.tensor({DType::int64, {4}}, 0, 1)};
    const Dim boxes = r.chance() ? Dim(4) : Dim::symbol();
    const Graph before = single_op(op, {inputs[0].type(), {DType::float32, {boxes, 4}}, {DType::int64, {boxes}}});
    expect_same("roi-align-as-loop", before, inputs, 1e-5);
  });
}

TEST(SamplingRewrites, RoiAlignAsGathers) {
  for_random_cases(40, [](Random& r) {
    const RoiAlign op{r.one_of({PoolFn::max, PoolFn::average}), r.between(1, 3), 2, r.between(1, 3), 0.5F, r.chance()};
    const Tensors inputs{r.floats({2, 3, 6, 7}), r.floats({4, 4}, -4, 18), r.tensor({DType::int64, {4}}, 0, 1)};
    expect_same("roi-align-as-gathers", single_op(op, {inputs[0].type(), inputs[1].type(), inputs[2].type()}), inputs,
                1e-5);
  });
}

}  // namespace
}  // namespace opfit::testing
