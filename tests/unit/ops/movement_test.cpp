#include <algorithm>
#include <array>
#include <utility>

#include "ops/formulas.h"

namespace opfit::testing {
namespace {

// Python's begin:end:step.
Ints sliced_indices(std::optional<int64_t> begin, std::optional<int64_t> end, int64_t step, int64_t size) {
  const auto from_start = [&](int64_t bound) { return bound < 0 ? bound + size : bound; };
  Ints indices;
  if (step > 0) {
    const int64_t stop = std::min(from_start(end.value_or(size)), size);
    for (int64_t i = std::max<int64_t>(from_start(begin.value_or(0)), 0); i < stop; i += step) indices.push_back(i);
  } else {
    const int64_t stop = end ? std::max<int64_t>(from_start(*end), -1) : -1;
    for (int64_t i = std::min(from_start(begin.value_or(size)), size - 1); i > stop; i += step) indices.push_back(i);
  }
  return indices;
}

TEST(Range, ResolvesAsPythonDoesWhateverIsSymbolic) {
  for_random_cases(1000, [](Random& r) {
    Bindings bindings;
    const auto with_random_weights = [&](int64_t number, Dim symbol) {
      if (r.chance()) return Dim(number);
      bindings[symbol] = number;
      return symbol;
    };
    const int64_t size = r.between(0, 6);
    const int64_t step = r.one_of({-3, -2, -1, 1, 1, 2, 3});
    std::array<std::optional<int64_t>, 2> bounds;
    std::array<std::optional<Dim>, 2> dims;
    for (const int i : {0, 1}) {
      if (r.chance(0.2)) continue;
      const bool is_huge = r.chance(0.15);
      bounds[i] = is_huge ? r.one_of({highest(DType::int64), lowest(DType::int64)}) : r.between(-8, 8);
      dims[i] = is_huge ? *bounds[i] : with_random_weights(*bounds[i], Dim::signed_symbol());
    }
    const Dim length = with_random_weights(size, size > 0 && r.chance() ? Dim::input_symbol() : Dim::symbol());
    const Op slice = Slice{{Range::resolve(dims[0], dims[1], step, length)}};
    EXPECT_NO_THROW(slice.infer({{DType::int64, {length}}}));
    EXPECT_EQ(result_of(slice.substituted(bindings), {Tensor::of_ints(axis_range(0, size))}).ints(),
              sliced_indices(bounds[0], bounds[1], step, size));
  });
}

TEST(Range, KeepsADynamicAxisWhole) {
  const Dim size = Dim::symbol();
  EXPECT_TRUE(Range::resolve(0, highest(DType::int64), 1, size).covers(size));
}

TEST(Slice, RefusesToLeaveItsAxis) {
  const Types x{{DType::float32, {4}}};
  for (const Range range : {Range{-1, 2}, Range{3, 2}, Range{1, 3, -1}, Range{0, -1}, Range{0, 1, 0}}) {
    EXPECT_THROW(Op(Slice{{range}}).infer(x), Refusal) << to_string(range);
  }
}

TEST(Pad, FillsInEachMode) {
  const auto padded = [](PadMode mode) {
    return result_of(Pad{{4}, {2}, mode, 9}, {Tensor::of_ints({1, 2, 3})}).ints();
  };
  EXPECT_EQ(padded(PadMode::constant), (Ints{9, 9, 9, 9, 1, 2, 3, 9, 9}));
  EXPECT_EQ(padded(PadMode::reflect), (Ints{1, 2, 3, 2, 1, 2, 3, 2, 1}));
  EXPECT_EQ(padded(PadMode::symmetric), (Ints{3, 3, 2, 1, 1, 2, 3, 3, 2}));
  EXPECT_EQ(padded(PadMode::edge), (Ints{1, 1, 1, 1, 1, 2, 3, 3, 3}));
  EXPECT_EQ(padded(PadMode::wrap), (Ints{3, 1, 2, 3, 1, 2, 3, 1, 2}));
}

TEST(Pad, UsesTheZeroPoint) {
  const Tensor x = Tensor::of_ints({1}, DType::int8).with_quantization(Quantization::per_tensor(0.5, -7));
  EXPECT_EQ(result_of(Pad{{1}, {0}}, {x}).ints(), (Ints{-7, 1}));
}

TEST(Movement, KeepsRealValuesUnderPerAxisScales) {
  Random r(0);
  const Tensor x = r.tensor({DType::int8, {2, 3, 2}, Quantization::per_axis({1, 2, 3}, {0, 1, 2}, 1)});
  const auto keeps = [&](const Op& op, const Tensors& inputs) {
    Tensors real = inputs;
    for (Tensor& tensor : real) tensor = tensor.dtype() == DType::int8 ? tensor.real() : tensor;
    EXPECT_TRUE(gives(op, real, result_of(op, inputs).real()));
  };
  keeps(Reshape{{1, 2, 3, 2}}, {x});
  keeps(Transpose{{1, 2, 0}}, {x});
  keeps(Slice{{{0, 2}, {2, 2, -2}, {1, 1}}}, {x});
  keeps(Concat{0}, {x, x});
  keeps(Concat{1}, {x, result_of(Slice{{{0, 2}, {1, 1}, {0, 2}}}, {x})});
  keeps(Gather{0}, {x, integers({2, 1}, {1, 0})});
  keeps(Tile{{2, 1, 2}}, {x});
  EXPECT_THROW(result_of(Reshape{{6, 2}}, {x}), Refusal);
  EXPECT_THROW(result_of(Gather{1}, {x, integers({1}, {0})}), Refusal);
  EXPECT_THROW(result_of(Pad{{1, 0, 0}, {0, 0, 0}}, {x}), Refusal);
}

TEST(DepthToSpace, FollowsItsFormulaAndSpaceToDepthUndoesIt) {
  for_random_cases(20, [](Random& r) {
    const DepthToSpace op{r.between(1, 3), r.one_of({BlockOrder::dcr, BlockOrder::crd}), r.chance()};
    const int64_t k = op.block;
    const Tensor x = r.floats({2, 2 * k * k, 2, 3});
    const Tensor y = tabulate({2, 2, 2 * k, 3 * k}, [&](const Ints& i) {
      const int64_t cell = i[2] % k * k + i[3] % k;
      return at(x, {i[0], op.order == BlockOrder::dcr ? cell * 2 + i[1] : i[1] * k * k + cell, i[2] / k, i[3] / k});
    });
    const Perm layout = op.channels_last ? Perm::to_channels_last(4) : Perm::identity(4);
    EXPECT_TRUE(gives(op, {x.transposed(layout)}, y.transposed(layout)));
    EXPECT_TRUE(gives(SpaceToDepth{k, op.order, op.channels_last}, {y.transposed(layout)}, x.transposed(layout)));
  });
}

TEST(Gathers, PickKnownValues) {
  const Tensor x = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(gives(Gather{1, 0, true}, {x, integers({}, {-1})}, floats({2}, {3, 6})));
  EXPECT_TRUE(gives(Gather{1, 1}, {x, integers({2, 2}, {2, 0, 1, 1})}, floats({2, 2}, {3, 1, 5, 5})));
  EXPECT_TRUE(gives(GatherElements{0}, {x, integers({1, 2}, {1, 0})}, floats({1, 2}, {4, 2})));
  EXPECT_TRUE(gives(GatherND{}, {x, integers({2, 2}, {1, 2, 0, 1})}, floats({2}, {6, 2})));
  EXPECT_TRUE(gives(GatherND{1}, {x, integers({2, 1}, {2, 0})}, floats({2}, {3, 4})));
  EXPECT_TRUE(
      gives(NonZero{}, {integers({2, 2}, {0, 1, 1, 1}).cast(DType::boolean)}, integers({2, 3}, {0, 1, 1, 1, 0, 1})));
}

TEST(Scatters, CombineAndLeaveTheirInputAlone) {
  const Tensor x = floats({2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(gives(ScatterND{Combine::add}, {x, integers({2, 1}, {1, 1}), x}, floats({2, 2}, {1, 2, 7, 10})));
  EXPECT_TRUE(
      gives(ScatterElements{1}, {x, integers({2, 1}, {1, 0}), floats({2, 1}, {8, 9})}, floats({2, 2}, {1, 8, 9, 4})));
  EXPECT_EQ(x, floats({2, 2}, {1, 2, 3, 4}));
}

TEST(Indexing, RefusesAnIndexOutOfRange) {
  const Tensor x = floats({2, 1}, {1, 2});
  for (const int64_t index : {-1, 2}) {
    const Tensor indices = integers({1, 1}, {index});
    for (const Op& op : std::vector<Op>{Gather{}, GatherElements{}, GatherND{}})
      EXPECT_THROW(op.run({x, indices}), Refusal);
    for (const Op& op : std::vector<Op>{ScatterND{}, ScatterElements{}}) {
      EXPECT_THROW(op.run({x, indices, floats({1, 1}, {0})}), Refusal);
    }
  }
}

// An op on a tensor of rank 3, with any further inputs.
std::pair<Op, Tensors> permutable_op(Random& r, const Ints& shape) {
  const int axis = r.axis(3);
  const Shape amounts = to_shape(r.sizes(3, 0, 2));
  std::vector<Range> ranges;
  for (const int64_t size : shape) ranges.push_back(Range::resolve(r.between(-3, 3), {}, r.one_of({-1, 1, 2}), size));
  const std::vector<std::pair<Op, Tensors>> choices{
      {Transpose{r.perm(3)}, {}},
      {Slice{ranges}, {}},
      {Concat{axis}, {r.floats(replaced(shape, axis, 2))}},
      {Pad{amounts, to_shape(r.sizes(3, 0, 2)), PadMode::edge}, {}},
      {Tile{amounts}, {}},
      {Gather{axis}, {integers({2}, {shape[axis] - 1, 0})}},
      {TopK{axis, 1}, {}},
      {Reduce{ReduceFn::max, r.axes(3)}, {}},
      {ArgReduce{axis}, {}},
      {CumSum{axis}, {}},
      {Softmax{axis}, {}},
      {Normalize{r.axes(3)}, {}},
      {Binary{BinaryFn::div}, {r.floats(replaced(shape, axis, 1))}},
  };
  return choices[r.between(0, std::ssize(choices) - 1)];
}

TEST(Permuted, CommutesWithTransposing) {
  for_random_cases(300, [](Random& r) {
    const Tensor x = r.floats(r.sizes(3));
    auto [op, inputs] = permutable_op(r, x.shape());
    inputs.insert(inputs.begin(), x);
    const Perm perm = r.perm(3);
    Tensors expected = op.run(inputs);
    for (Tensor& tensor : expected) tensor = tensor.transposed(perm);
    Types types;
    for (Tensor& input : inputs) {
      types.push_back(input.type());
      if (std::ssize(types) <= op.traits().data_inputs) input = input.transposed(perm);
    }
    EXPECT_TRUE(are_close(op.permuted(perm, types).value().run(inputs), expected)) << to_string(op);
  });
}

TEST(Infer, SymbolicSizesComeOutAsTheRealOnes) {
  for_random_cases(300, [](Random& r) {
    const Tensor x = r.floats(r.sizes(3));
    auto [op, inputs] = permutable_op(r, x.shape());
    inputs.insert(inputs.begin(), x);
    Bindings bindings;
    Types types;
    for (const Tensor& input : inputs) {
      types.push_back(input.type());
      for (Dim& size : types.back().shape) {
        if (r.chance()) continue;
        const Dim real = std::exchange(size, Dim::symbol());
        bindings[size] = real;
      }
    }
    Type inferred = op.infer(types)[0];
    for (Dim& size : inferred.shape) size = size.substituted(bindings);
    EXPECT_EQ(inferred, result_of(op, inputs).type()) << to_string(op);
  });
}

}  // namespace
}  // namespace opfit::testing
