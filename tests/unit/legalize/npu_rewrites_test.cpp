#include <cmath>

#include "support/rewriting.h"

// Rewrites for forms that NPUs with float arithmetic lack or get wrong.
namespace opfit::testing {
namespace {

Ints some_axes(Random& r, int rank) {
  const int first = static_cast<int>(r.between(0, rank - 2));
  return {first, r.between(first + 1, rank - 1)};
}

TEST(NpuRewrites, NormalizeRows) {
  for_random_cases(40, [](Random& r) {
    const int rank = static_cast<int>(r.between(2, 6));
    const Normalize op{some_axes(r, rank), 1e-3F, r.one_of({Norm::standard, Norm::l2})};
    const Graph after = expect_same("normalize-rows", single_op(op, {floats(r.sizes(rank, 1, 3))}), r, 1e-5);
    for_each_node(after, [](const Node& node) { EXPECT_TRUE(!node.as<Normalize>() || node.output().rank() == 2); });
  });
}

TEST(NpuRewrites, ProductByHalves) {
  for_random_cases(40, [](Random& r) {
    const Graph before = single_op(Reduce{ReduceFn::prod, some_axes(r, 3)}, {floats(r.sizes(3, 2, 7))});
    EXPECT_EQ(count_ops(expect_same("product-by-halves", before, r, 1e-5), "Reduce"), 0);
  });
}

TEST(NpuRewrites, MirrorDilatedKernel) {
  for_random_cases(40, [](Random& r) {
    ConvTranspose op{Window::unit(2), r.between(1, 3)};
    op.window.dilations = {r.between(2, 5), r.between(1, 2)};
    op.window.before = {r.between(0, 2), r.between(0, 1)};
    op.window.after = {r.between(0, 2), r.between(0, 1)};
    const Tensors weights{r.floats({2 * op.groups, 3, r.between(1, 3), r.between(1, 3)}), r.floats({3 * op.groups})};
    const Graph before = single_op(op, {floats({1, 2 * op.groups, 6, 5})}, weights);
    EXPECT_EQ(count_ops(expect_same("mirror-dilated-kernel", before, r, 1e-5), "ConvTranspose"), 0);
  });
}

TEST(NpuRewrites, ResizeFromCorner) {
  for_random_cases(30, [](Random& r) {
    const Ints sizes = r.sizes(2, 1, 6);
    const Resize op{.sizes = {sizes[0] * r.between(2, 4), sizes[1] * r.between(1, 4)},
                    .rounding = r.one_of({Rounding::round_prefer_floor, Rounding::round_prefer_ceil})};
    expect_same("resize-from-corner", single_op(op, {real_type(r, {1, 2, sizes[0], sizes[1]})}), r);
  });
  const Graph other_cells = single_op(Resize{.sizes = {17, 17}}, {floats({1, 2, 12, 12})});
  EXPECT_THROW(must_apply("resize-from-corner", other_cells), Refusal);
}

TEST(NpuRewrites, FloorByTruncating) {
  for_random_cases(40, [](Random& r) {
    const DType dtype = r.one_of({DType::int32, DType::int64});
    const Binary op{r.one_of({BinaryFn::floor_div, BinaryFn::floor_mod})};
    const Tensor divisor = Tensor::of_ints({r.between(1, 9)}, dtype);
    expect_same("floor-by-truncating", single_op(op, {{dtype, {41}}}, {divisor}),
                {Tensor::of_ints(axis_range(-20, 21), dtype)});
  });
}

TEST(NpuRewrites, CastThroughInt32) {
  for_random_cases(30, [](Random& r) {
    const Type from{r.one_of({DType::boolean, DType::uint8, DType::int8, DType::int16}), {12}};
    expect_same("cast-through-int32", single_op(Cast{r.one_of({DType::float32, DType::int64})}, {from}), r);
  });
}

TEST(NpuRewrites, TruncateAsFloat) {
  for_random_cases(20, [](Random& r) {
    const Graph before = graph_on(floats({30}), [&](Builder& b, Value x) {
      return b.cast(b.cast(b.times(x, 5), DType::int32), r.one_of({DType::float32, DType::int64}));
    });
    expect_same("truncate-as-float", before, r);
  });
}

TEST(NpuRewrites, TruncateHalfAsFloat) {
  for_random_cases(20, [](Random& r) {
    const Type x = floats(r.sizes(2));
    const Graph before = graph_on(x, [](Builder& b, Value v) { return b.cast(b.cast(v, DType::int64), DType::int32); });
    expect_same("truncate-half-as-float", before, {r.tensor(x, -65504, 65504)});
    expect_same("truncate-half-as-float", before, {r.tensor(x, -3, 3)});
  });
}

TEST(NpuRewrites, ScaleInSteps) {
  for_random_cases(30, [](Random& r) {
    const Type x = floats(r.sizes(2));
    const double c = r.one_of({-7e4, 1e5, 3e8, -1e9, 1e20, -1e30});
    const BinaryFn fn = r.one_of({BinaryFn::mul, BinaryFn::div});
    const bool is_first = r.chance();
    const Graph before =
        graph_on(x, [&](Builder& b, Value v) { return is_first ? b.binary(fn, c, v) : b.binary(fn, v, c); });
    for_each_node(expect_same("scale-in-steps", before, {r.tensor(x, 1, 9)}), [](const Node& node) {
      for (const Value v : node.inputs) EXPECT_LT(std::abs(known_scalar(v).value_or(0)), 65504);
    });
  });
}

TEST(NpuRewrites, ScaleOutsideLog) {
  for_random_cases(20, [](Random& r) {
    const Graph before = graph_on(floats(r.sizes(2)), [&](Builder& b, Value x) {
      const Value large = b.times(b.unary(UnaryFn::abs, x), r.one_of({1e5, 1048576.0, 1e8}));
      return b.unary(UnaryFn::log, b.plus(large, r.one_of({0.5, 1.0, 3.0})));
    });
    for_each_node(expect_same("scale-outside-log", before, r, 1e-5), [](const Node& node) {
      for (const Value x : node.inputs) EXPECT_LT(known_scalar(x).value_or(0), 65504);
    });
  });
}

TEST(NpuRewrites, ScatterOfHighRankIntoRows) {
  for_random_cases(20, [](Random& r) {
    const Ints sizes = r.sizes(6, 2, 3);
    const Graph before = graph_of({floats(sizes), floats({1, sizes[2], sizes[3], sizes[4], sizes[5]})},
                                  [&](Builder& b, const Values& in) {
                                    const Value place = b.reshape(b.ints({r.between(0, 1), r.between(0, 1)}), {1, 2});
                                    return Values{b.add(ScatterND{}, {in[0], place, in[1]})};
                                  });
    expect_same("scatter-into-rows", before, r);
  });
}

}  // namespace
}  // namespace opfit::testing
