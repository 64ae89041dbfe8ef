#include "support/rewriting.h"

namespace opfit::testing {
namespace {

int highest_rank(const Graph& graph) {
  int rank = 0;
  for_each_node(graph, [&](const Node& node) {
    if (!node.as<Reshape>()) rank = std::max(rank, node.output().rank());
  });
  return rank;
}

Op op_along(Random& r, int axis) {
  return r.one_of<Op>({Softmax{axis, r.chance()}, ArgReduce{axis, r.chance()}, CumSum{axis, r.chance(), r.chance()},
                       TopK{axis, 1, r.chance()}, Reduce{ReduceFn::max, {axis}}, Normalize{{axis}}});
}

TEST(AxisRewrites, MergeElementwiseAxes) {
  for_random_cases(60, [](Random& r) {
    const Ints sizes = r.sizes(6, 1, 3);
    Ints other = sizes;
    std::fill(other.begin() + r.between(0, 2), other.begin() + r.between(3, 6), 1);
    const Graph before = single_op(Binary{BinaryFn::sub}, {floats(sizes), floats(other)});
    EXPECT_LE(highest_rank(expect_same("merge-elementwise-axes", before, r)), 3);
  });
}

TEST(AxisRewrites, BroadcastOperands) {
  for_random_cases(20, [](Random& r) {
    const int64_t size = r.between(2, 4);
    expect_same("broadcast-operands", single_op(Binary{BinaryFn::mul}, {floats({1, size}), floats({3, 1})}), r);
  });
}

TEST(AxisRewrites, MergeOtherAxes) {
  for_random_cases(80, [](Random& r) {
    const Graph before = single_op(op_along(r, r.axis(6)), {floats(r.sizes(6, 1, 3))});
    EXPECT_LE(highest_rank(expect_same("merge-other-axes", before, r, 1e-6)), 3);
  });
}

TEST(AxisRewrites, MoveAxisLast) {
  for_random_cases(60, [](Random& r) {
    expect_same("move-axis-last", single_op(op_along(r, r.axis(3)), {floats(r.sizes(4))}), r, 1e-5);
  });
}

TEST(AxisRewrites, ReduceAxisByAxis) {
  for_random_cases(40, [](Random& r) {
    const Reduce op{r.one_of({ReduceFn::sum, ReduceFn::mean, ReduceFn::min}), {r.between(0, 2), r.between(3, 5)}};
    EXPECT_LE(highest_rank(expect_same("reduce-axis-by-axis", single_op(op, {floats(r.sizes(6, 1, 3))}), r, 1e-5)), 3);
  });
}

TEST(AxisRewrites, MoveAxisByAxis) {
  for_random_cases(60, [](Random& r) {
    const Ints sizes = r.sizes(5, 1, 3);
    Slice slice;
    Broadcast wider;
    for (const int64_t size : sizes) {
      slice.ranges.push_back(r.chance() ? Range{size - 1, size, -1} : Range{0, (size + 1) / 2, 2});
      wider.shape.emplace_back(size == 1 ? 2 : size);
    }
    const Pad pad{to_shape(r.sizes(5, 0, 1)), to_shape(r.sizes(5, 0, 1)), PadMode::edge};
    const Op op = r.one_of<Op>({slice, wider, pad, Tile{to_shape(r.sizes(5, 1, 2))}});
    EXPECT_LE(highest_rank(expect_same("move-axis-by-axis", single_op(op, {real_type(r, sizes)}), r)), 3);
  });
}

TEST(AxisRewrites, MergeTransposedAxes) {
  for_random_cases(100, [](Random& r) {
    Ints sizes = r.sizes(6, 1, 3);
    sizes[r.axis(6)] = 1;
    const Graph before = single_op(Transpose{r.perm(6)}, {real_type(r, sizes)});
    EXPECT_LE(highest_rank(expect_same("merge-transposed-axes", before, r)), 5);
  });
}

TEST(AxisRewrites, TransposeInSteps) {
  for_random_cases(60, [](Random& r) {
    const Graph before = single_op(Transpose{r.perm(7)}, {real_type(r, r.sizes(7, 2, 3))});
    EXPECT_LE(highest_rank(expect_same("transpose-in-steps", before, r)), 4);
  });
}

TEST(AxisRewrites, MergeBatchAxes) {
  for_random_cases(30, [](Random& r) {
    const Types inputs{floats({2, r.between(1, 3), 1, 4, 4}), floats({r.between(1, 2), 1, 3, 4, 4})};
    expect_same("merge-batch-axes", single_op(MatMul{r.chance(), r.chance()}, inputs), r, 1e-5);
  });
}

}  // namespace
}  // namespace opfit::testing
