#include "support/rewriting.h"

namespace opfit::testing {
namespace {

Graph with_inputs(const Op& op, const Tensors& inputs) {
  Types types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  return single_op(op, types);
}

void expect_same_on(std::string_view name, const Op& op, const Tensors& inputs, double tolerance = 0) {
  expect_same(name, with_inputs(op, inputs), inputs, tolerance);
}

Tensor indices(Random& r, const Shape& shape, int64_t low = 0) {
  return r.tensor({r.one_of({DType::int32, DType::int64}), shape}, static_cast<double>(low), 2);
}

TEST(MovementRewrites, Padding) {
  for_random_cases(60, [](Random& r) {
    const Type x = real_type(r, r.sizes(3, 3, 5));
    Pad op{to_shape(r.sizes(3, 0, 2)), to_shape(r.sizes(3, 0, 2)), static_cast<PadMode>(r.between(1, 4))};
    expect_same("pad-as-slices", single_op(op, {x}), r);
    expect_same("pad-as-gathers", single_op(op, {x}), r);
    op.mode = PadMode::constant;
    op.value = r.real(-1, 1);
    EXPECT_EQ(count_ops(expect_same("pad-as-concat", single_op(op, {x}), r), "Pad"), 0);
  });
}

TEST(MovementRewrites, Repeats) {
  for_random_cases(20, [](Random& r) {
    expect_same("broadcast-as-tile", single_op(Broadcast{{r.between(1, 3), 3, 4}}, {real_type(r, {1, 3, 1})}), r);
    expect_same("tile-as-concat", single_op(Tile{to_shape(r.sizes(3, 1, 3))}, {real_type(r, r.sizes(3))}), r);
  });
}

TEST(MovementRewrites, Blocks) {
  for_random_cases(40, [](Random& r) {
    const int64_t block = r.between(2, 3);
    const bool last = r.chance();
    const auto order = r.one_of({BlockOrder::dcr, BlockOrder::crd});
    const Type deep = real_type(r, to_ints(spatial_shape(2, 2 * block * block, {2, 3}, last)));
    const Type wide = real_type(r, to_ints(spatial_shape(2, 2, {2 * block, 3 * block}, last)));
    expect_same("depth-to-space-as-transpose", single_op(DepthToSpace{block, order, last}, {deep}), r);
    expect_same("space-to-depth-as-transpose", single_op(SpaceToDepth{block, order, last}, {wide}), r);
    expect_same("reorder-before-depth-to-space", single_op(DepthToSpace{block, BlockOrder::crd, last}, {deep}), r);
    expect_same("reorder-after-space-to-depth", single_op(SpaceToDepth{block, BlockOrder::crd, last}, {wide}), r);
  });
}

TEST(IndexingRewrites, Gathers) {
  for_random_cases(40, [](Random& r) {
    const Tensor data = r.tensor(real_type(r, {3, 4, 3, 5}));
    const int axis = r.axis(4);
    const int batch_dims = static_cast<int>(r.between(0, 1));
    expect_same_on("resolve-negative-indices", Gather{axis, 0, true}, {data, indices(r, {2, 3}, -3)});
    expect_same_on("resolve-negative-indices", GatherND{batch_dims, true}, {data, indices(r, {3, 2}, -3)});
    expect_same_on("resolve-negative-indices", GatherElements{axis, true}, {data, indices(r, {2, 1, 3, 2}, -3)});
    expect_same_on("gather-at-low-rank", Gather{axis}, {data, indices(r, {2, 2})});
    expect_same_on("batched-gather-as-gather", Gather{std::max(axis, 1), 1}, {data, indices(r, {3, 2})});
    expect_same_on("gather-elements-as-gather", GatherElements{axis}, {data, indices(r, to_shape(r.sizes(4, 1, 3)))});
    expect_same_on("gather-nd-as-gather", GatherND{batch_dims}, {data, indices(r, {3, 2, r.between(1, 3)})});
  });
}

TEST(IndexingRewrites, Scatters) {
  for_random_cases(40, [](Random& r) {
    const Tensor data = r.floats({4, 3, 3});
    const auto combine = static_cast<Combine>(r.between(1, 4));
    const Tensors by_rows{data, indices(r, {5, 2}), r.floats({5, 3})};
    expect_same_on("scatter-into-rows", ScatterND{combine}, by_rows);
    expect_same_on("scatter-by-comparing", ScatterND{combine}, by_rows, 1e-6);
    expect_same_on("resolve-negative-indices", ScatterND{combine, true}, {data, indices(r, {5, 2}, -3), by_rows[2]});
    expect_same_on("scatter-elements-as-scatter-nd", ScatterElements{r.axis(3), combine},
                   {data, indices(r, {2, 3, 2}), r.floats({2, 3, 2})});

    const Tensor distinct = Tensor::of_ints(r.perm(4).axes()).strided({2, 1}, {1, 1}, 0);
    const Tensor updates = r.floats({2, 3, 3});
    expect_same_on("scatter-by-adding", ScatterND{}, {data, distinct, updates});
    const Graph fixed = graph_of({data.type(), updates.type()}, [&](Builder& b, const Values& in) {
      return b.add_all(ScatterND{}, {in[0], b.constant(distinct), in[1]});
    });
    expect_same("constant-scatter-as-gather", fixed, r);
  });
}

Graph recurrence(Random& r, Dim steps) {
  const Recurrent op{static_cast<Cell>(r.between(0, 2)), r.chance(), r.chance()};
  const int64_t gates = int64_t{3} * gate_count(op.cell);
  return graph_of({{DType::float32, {steps, 2, 4}}}, [&](Builder& b, Values in) {
    for (const Ints& shape : {Ints{gates, 4}, Ints{gates, 3}, Ints{gates}, Ints{gates}, Ints{2, 3}}) {
      in.push_back(b.constant(r.floats(shape, -1, 1)));
    }
    if (op.cell == Cell::lstm) in.push_back(b.constant(r.floats({2, 3})));
    return b.add_all(op, in);
  });
}

TEST(LoopRewrites, Recurrences) {
  for_random_cases(30, [](Random& r) {
    expect_same("unroll-short-recurrence", recurrence(r, r.between(1, 4)), r, 1e-5);
    expect_same("unroll-recurrence", recurrence(r, r.between(1, 12)), r, 1e-5);
    expect_same("recurrence-as-loop", recurrence(r, Dim::input_symbol()), {r.floats({r.between(1, 6), 2, 4})}, 1e-5);
    const Graph looping = expect_same("recurrence-as-loop", recurrence(r, r.between(1, 6)), r, 1e-5);
    EXPECT_EQ(count_ops(expect_same("unroll-loop", looping, r), "Loop"), 0);
  });
}

}  // namespace
}  // namespace opfit::testing
