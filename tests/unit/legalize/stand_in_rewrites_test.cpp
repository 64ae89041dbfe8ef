#include <cmath>

#include "support/rewriting.h"

namespace opfit::testing {
namespace {

using U = UnaryFn;
using B = BinaryFn;

TEST(StandInRewrites, ExpKeepsItsRelativePrecision) {
  Random r(0);
  const Tensor x = r.floats({500}, -20, 20);
  const Graph after = must_apply("exp-by-sigmoids", single_op(Unary{U::exp}, {x.type()}));
  const std::vector<float> got = run(after, {x})[0].floats();
  const std::vector<float> exponents = x.floats();
  for (size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i] / std::exp(exponents[i]), 1, 1e-4);
}

TEST(StandInRewrites, ArithmeticKeepsItsValues) {
  for_random_cases(40, [](Random& r) {
    const Type x = floats(r.sizes(r.between(1, 3)));
    Ints broadcast = to_ints(x.shape);
    broadcast[r.axis(x.rank())] = 1;
    const Tensor constant = r.floats(broadcast, 1, 2);
    const BinaryFn fn = r.one_of({B::sub, B::div, B::max});
    const bool is_first = r.chance();
    const Graph with_constant = graph_on(x, [&](Builder& b, Value v) {
      return is_first ? b.binary(fn, b.constant(constant), v) : b.binary(fn, v, b.constant(constant));
    });
    expect_same("compute-constant-operand", with_constant, r);
    expect_same("raise-to-rank-four", single_op(Binary{B::max}, {x, floats(broadcast)}), r);
    expect_same("minimum-as-maximum", single_op(Binary{B::min}, {x, floats(broadcast)}), r);
    expect_same("minimum-as-maximum", single_op(Reduce{ReduceFn::min, r.axes(x.rank())}, {x}), r);
    const Graph over_root = graph_on(x, [&](Builder& b, Value v) { return b.divide(3, b.unary(U::sqrt, v)); });
    expect_same("divide-by-rsqrt", over_root, {r.tensor(x, 0.1, 9)}, 1e-6);
  });
}

TEST(StandInRewrites, APictureIsNotLookedUpByAProduct) {
  Random r(0);
  const Tensor table = r.floats({256});
  const Graph curve = graph_on(Type{DType::uint8, {1, 3, 640, 640}}, [&](Builder& b, Value v) {
    return b.gather(b.constant(table), b.cast(v, DType::int64), 0);
  });
  EXPECT_THROW(must_apply("look-up-by-product", curve), Refusal);
}

TEST(StandInRewrites, LookUpsKeepTheirValues) {
  for_random_cases(40, [](Random& r) {
    const int64_t rows = r.between(1, 20);
    const Type bytes{DType::uint8, to_shape(r.sizes(r.between(1, 2)))};
    const Tensor indices = r.floats(to_ints(bytes.shape), 0, static_cast<double>(rows) - 0.01).cast(DType::uint8);
    const Tensor table = r.floats({rows, r.between(1, 3), 2});
    const Graph looked_up =
        graph_on(bytes, [&](Builder& b, Value v) { return b.gather(b.constant(table), b.cast(v, DType::int64), 0); });
    expect_same("look-up-by-product", looked_up, {indices});

    const DType to = r.one_of({DType::float32, DType::int32});
    expect_same("cast-by-dequantizing", single_op(Cast{to}, {bytes.with_dtype(r.one_of({DType::uint8, DType::int8}))}),
                r);

    const Tensor numbers = r.floats({30, 1}, -4, 24).cast(DType::int32);
    const Graph one_hot = graph_on(numbers.type(), [&](Builder& b, Value v) {
      return b.cast(b.equal(v, b.iota(rows, DType::int32)), DType::float32);
    });
    expect_same("equal-as-ramp", one_hot, {numbers});
  });
}

TEST(StandInRewrites, LookUpsThatWouldDifferAreRefused) {
  const Type numbers{DType::int32, {4}};
  const Graph beyond_half =
      graph_on(numbers, [](Builder& b, Value v) { return b.cast(b.equal(v, 2048), DType::float32); });
  EXPECT_THROW(must_apply("equal-as-ramp", beyond_half), Refusal);
  const Graph from_the_end = graph_on(numbers, [](Builder& b, Value v) {
    return b.add(Gather{.wraps = true}, {b.constant(Tensor::of_floats({1, 2, 3})), v});
  });
  EXPECT_THROW(must_apply("look-up-by-product", from_the_end), Refusal);
}

TEST(ReshapingRewrites, ProductsKeepTheirValues) {
  for_random_cases(30, [](Random& r) {
    const Ints n = r.sizes(4, 2, 4);
    const bool transposes = r.chance();
    const Types factors{floats(transposes ? Ints{n[0], n[2], n[1]} : Ints{n[0], n[1], n[2]}),
                        floats({n[0], n[3], n[2]})};
    const Graph attention = graph_of(factors, [&](Builder& b, const Values& in) {
      return Values{b.add(MatMul{transposes, true}, {in[0], b.add(Softmax{2}, in[1])})};
    });
    expect_same("swap-factors", attention, r, 1e-5);
    const Graph quantized = graph_of({floats({n[0], n[1]}), floats({n[1], n[2]})}, [&](Builder& b, const Values& in) {
      return Values{b.matmul(b.dequantize(b.convert(b.add(Softmax{1}, in[0]), r.quantized())), in[1])};
    });
    expect_same("keep-attention-apart", quantized, r);
    const Graph dense = graph_on(floats(n), [&](Builder& b, Value x) {
      return b.add(MatMul{}, {b.reshape(x, {-1, n[3]}), b.constant(r.floats({n[3], 3})), b.constant(r.floats({3}))});
    });
    expect_same("matmul-before-flattening", dense, r, 1e-5);
  });
}

TEST(ReshapingRewrites, StrideFoldsIntoChannels) {
  for_random_cases(60, [](Random& r) {
    const int rank = static_cast<int>(r.between(1, 2));
    Conv conv{Window::unit(rank)};
    conv.window.strides.back() = r.between(2, 9);
    conv.window.before.back() = r.between(0, 5);
    conv.window.after.back() = r.between(0, 5);
    Ints x{r.between(1, 2), r.between(1, 3), r.between(20, 40)};
    Ints weights{3, x[1], r.between(1, 20)};
    if (rank == 2) {
      for (Ints* shape : {&x, &weights}) shape->insert(shape->begin() + 2, 1);
    }
    const Graph before = single_op(conv, {floats(x)}, {r.floats(weights), r.floats({3})});
    expect_same("fold-stride-into-channels", before, r, 1e-4);
  });
}

TEST(ReshapingRewrites, RecurrentBatchIsPadded) {
  for_random_cases(20, [](Random& r) {
    const Recurrent op{r.one_of({Cell::gru, Cell::lstm}), r.chance()};
    const int64_t batch = r.one_of({2, 3, 5});
    const int64_t rows = gate_count(op.cell) * int64_t{2};
    Types types{floats({3, batch, 4}), floats({rows, 4}), floats({rows, 2}), floats({rows}), floats({rows})};
    types.insert(types.end(), op.cell == Cell::lstm ? 2 : 1, floats({batch, 2}));
    expect_same("pad-recurrent-batch", single_op(op, types), r, 1e-6);
  });
}

TEST(ReshapingRewrites, MovesKeepEveryValue) {
  for_random_cases(60, [](Random& r) {
    const Ints sizes = r.sizes(r.between(2, 3), 3, 5);
    const Type x = real_type(r, sizes);
    Slice slice;
    for (const int64_t size : sizes) slice.ranges.push_back(Range::resolve({}, {}, r.one_of({-2, -1, 2}), size));
    expect_same("step-by-gathering", single_op(slice, {x}), r);
    const Reduce largest{ReduceFn::max, axis_range(r.axis(x.rank()), x.rank())};
    expect_same("maximum-over-image", single_op(largest, {floats(sizes)}), r);
    const Pad pad{to_shape(r.sizes(x.rank(), 0, 2)), to_shape(r.sizes(x.rank(), 1, 2)), PadMode::reflect};
    expect_same("raise-to-rank-four", single_op(pad, {floats(sizes)}), r);

    const Ints first{r.between(0, 1), r.between(0, 1)};
    Ints cells;
    const int64_t rows = r.between(1, 2);
    for (int64_t i = 0; i < rows * 2; ++i) cells.insert(cells.end(), {first[0] + i / 2, first[1] + i % 2});
    Ints updates = sizes;
    updates.erase(updates.begin());
    updates[0] = rows * 2;
    const auto scatter = [&] {
      return graph_of({x, x.with_shape(to_shape(updates))}, [&](Builder& b, const Values& in) {
        return Values{b.add(ScatterND{}, {in[0], b.reshape(b.ints(cells), {-1, 2}), in[1]})};
      });
    };
    expect_same("scatter-block-as-concat", scatter(), r);
    std::swap(cells[1], cells[3]);
    EXPECT_THROW(must_apply("scatter-block-as-concat", scatter()), Refusal);
  });
}

}  // namespace
}  // namespace opfit::testing
