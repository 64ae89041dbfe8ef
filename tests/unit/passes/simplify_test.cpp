#include "checks.h"

namespace opfit::testing {
namespace {

Value channel_step(Builder& b, Random& r, Value x, int axis, BinaryFn fn) {
  const int64_t count = r.chance(0.8) ? x.dim(axis).value() : 1;
  return b.binary(fn, x, b.along_axis(b.constant(r.floats({count}, 0.5, 2)), axis, x.rank()));
}

Value channel_steps(Builder& b, Random& r, Value x, int axis) {
  for (int64_t i = r.between(1, 4); i > 0; --i) {
    x = channel_step(b, r, x, axis, r.one_of({BinaryFn::add, BinaryFn::sub, BinaryFn::mul, BinaryFn::div}));
  }
  return x;
}

Value quantized_weights(Builder& b, Random& r, const Shape& shape) {
  return b.constant(r.tensor({DType::int8, shape, Quantization::per_tensor(0.01F, 0)}));
}

TEST(Simplify, KeepsTheValuesOfRandomNetworksAndSettles) {
  for_random_cases(300, [](Random& r) {
    const Graph before = random_network(r, 14);
    Graph after = checked(r, before, simplify, 1e-4);
    EXPECT_LE(after.size(), before.size());
    const std::string once = to_string(after);
    simplify(after);
    EXPECT_EQ(to_string(after), once);
  });
}

TEST(Simplify, FoldsChannelStepsIntoGroupedConvolutions) {
  for_random_cases(150, [](Random& r) {
    const bool last = r.chance();
    const bool transposed = r.chance(0.3);
    const int rank = static_cast<int>(r.between(1, 2));
    const int64_t groups = r.between(1, 3);
    const int64_t in = r.between(1, 3);
    const int64_t out = r.between(1, 3);
    const int axis = last ? rank + 1 : 1;
    const Type type = floats(spatial_shape(Dim::input_symbol(), in * groups, Shape(rank, 4), last));
    const Graph before = graph_on(type, [&](Builder& b, Value x) {
      const Shape weights =
          spatial_shape((transposed ? in : out) * groups, transposed ? out : in, Shape(rank, 2), last);
      Values inputs{transposed ? x : channel_steps(b, r, x, axis), b.constant(r.floats(to_ints(weights)))};
      if (r.chance()) inputs.push_back(b.constant(r.floats({out * groups})));
      const Window window = Window::unit(rank);
      const Op op = transposed ? Op(ConvTranspose{window, groups, last}) : Op(Conv{window, groups, last});
      return channel_steps(b, r, b.add(op, inputs), axis);
    });
    EXPECT_EQ(checked(r, before, simplify).size(), 1U);
  });
}

TEST(Simplify, FoldsChannelStepsIntoMatMulAcrossAReshape) {
  for_random_cases(60, [](Random& r) {
    const bool by_rows = r.chance();
    const Graph before = graph_on(floats({6, 4}), [&](Builder& b, Value x) {
      const Value weights = b.constant(r.floats(by_rows ? Ints{5, 4} : Ints{4, 5}));
      return channel_steps(b, r, b.reshape(b.add(MatMul{false, by_rows}, {x, weights}), {2, 3, 5, 1}), 2);
    });
    EXPECT_EQ(op_names(checked(r, before, simplify)), (Strings{"MatMul", "Reshape"}));
  });
}

TEST(Simplify, KeepsAShiftBeforePaddingAndAStepThatOthersBypass) {
  Random r(0);
  const Graph before = graph_on(floats({1, 2, 4, 4}), [&](Builder& b, Value x) {
    const Value y = add_conv(b, r, b.plus(x, 1), 2, 3);
    return b.maximum(b.plus(y, 2), y);
  });
  EXPECT_EQ(op_names(checked(r, before, simplify)), op_names(before));
}

TEST(Simplify, KeepsEightBitWeights) {
  Random r(0);
  const Graph before = graph_on(floats({1, 2, 4, 4}), [&](Builder& b, Value x) {
    const Value weights = b.dequantize(quantized_weights(b, r, {3, 2, 1, 1}));
    return b.times(b.plus(b.add(Conv{Window::unit(2)}, {b.times(x, 2), weights}), 1), 3);
  });
  const Graph after = checked(r, before, simplify);
  EXPECT_EQ(count_ops(after, "Dequantize"), 1);
  EXPECT_EQ(count_ops(after, "Binary"), 2);  // only the shift went, into the bias
}

TEST(Simplify, FoldsZeroPaddingIntoQuantizedConvolutionsExactly) {
  for_random_cases(40, [](Random& r) {
    const Graph before = graph_on(floats({1, 2, 4, 5}).with_encoding(r.quantized()), [&](Builder& b, Value x) {
      x = b.pad(x, {0, 0, r.between(0, 2), 1}, {0, 0, r.between(0, 2), r.between(0, 2)});
      const Conv conv{{r.sizes(2, 1, 2), {1, 1}, {0, 1}, {0, 0}}, 1, true};
      return b.add(conv, {b.transpose(x, {0, 2, 3, 1}), quantized_weights(b, r, {2, 3, 3, 2})}, r.quantized());
    });
    EXPECT_EQ(op_names(checked(r, before, simplify, 0)), (Strings{"Transpose", "Conv"}));
  });
}

TEST(Simplify, FoldsSharedPaddingOnlyAsSamePadding) {
  for (const int64_t amount : {1, 2}) {
    Random r(0);
    const Graph before = graph_on(floats({1, 2, 4}), [&](Builder& b, Value x) {
      x = b.pad(x, {0, 0, amount}, {0, 0, amount});
      const auto conv = [&] { return b.add(Conv{Window::unit(1)}, {x, b.constant(r.floats({2, 2, 3}))}); };
      const Value first = conv();
      return b.plus(first, conv());
    });
    EXPECT_EQ(count_ops(checked(r, before, simplify), "Pad"), amount == 1 ? 0 : 1);
  }
}

TEST(Simplify, KeepsPaddingBeforeAMaxPool) {
  Random r(0);
  const Graph before = graph_on(floats({1, 2, 4, 4}), [](Builder& b, Value x) {
    return b.add(Pool{PoolFn::max, {2, 2}, Window::unit(2)}, b.pad(x, {0, 0, 1, 1}, {0, 0, 1, 1}));
  });
  EXPECT_EQ(op_names(checked(r, before, simplify, 0)), op_names(before));
}

TEST(Simplify, TurnsCroppingIntoLessPadding) {
  for_random_cases(100, [](Random& r) {
    const int64_t stride = r.between(1, 2);
    const Graph before = graph_on(floats({1, 2, r.between(5, 8)}), [&](Builder& b, Value x) {
      x = b.add(Conv{{{stride}, {1}, {2}, {2}}}, {x, b.constant(r.floats({2, 2, 3}))});
      const int64_t start = r.between(0, 1);
      return b.slice(x, 2, start, x.dim(2) - start - r.between(0, 1));
    });
    EXPECT_EQ(op_names(checked(r, before, simplify)), Strings{"Conv"});
  });
}

TEST(Simplify, ShortensChainsOfConstants) {
  for_random_cases(60, [](Random& r) {
    const Graph before = graph_on(floats({2, 3}), [&](Builder& b, Value x) {
      for (int i = 0; i < 6; ++i) x = channel_step(b, r, x, 1, r.one_of({BinaryFn::add, BinaryFn::sub, BinaryFn::mul}));
      return b.plus(b.times(x, 1), 0);
    });
    EXPECT_LE(checked(r, before, simplify).size(), 2U);
  });
}

TEST(Simplify, KeepsArithmeticWhoseRoundingIsThePoint) {
  Random r(0);
  const Graph rounds =
      graph_on(floats({9}), [](Builder& b, Value x) { return b.minus(b.plus(x, 12582912), 12582912); });
  EXPECT_EQ(checked(r, rounds, simplify, 0).size(), 2U);
  const Graph floors = graph_on(
      floats({9}), [](Builder& b, Value x) { return b.unary(UnaryFn::floor, b.times(b.times(x, 49), 1.0 / 7)); });
  EXPECT_EQ(checked(r, floors, simplify, 0).size(), 3U);
}

TEST(Simplify, AnEpsilonIsNotLostInALargerShift) {
  Graph graph = graph_of({{DType::float32, {1}}}, [](Builder& b, const Values& in) {
    return Values{b.unary(UnaryFn::log, b.plus(b.plus(in[0], 1), 1e-8))};
  });
  simplify(graph);
  EXPECT_NEAR(run(graph, {Tensor::of_floats({-1})})[0].item(), -18.42, 0.01);
}

TEST(Simplify, PutsTransposesIntoMatMulFlags) {
  Random r(0);
  const Graph before = graph_of({floats({2, 4, 3}), floats({2, 5, 4})}, [](Builder& b, const Values& in) {
    return Values{b.matmul(b.transpose(in[0], {0, 2, 1}), b.transpose(in[1], {0, 2, 1}))};
  });
  EXPECT_EQ(op_names(checked(r, before, simplify)), Strings{"MatMul"});
}

TEST(Simplify, MergesSlicesAndEvenGathers) {
  for_random_cases(100, [](Random& r) {
    const Graph before = graph_on(floats({Dim::input_symbol(), 12}), [&](Builder& b, Value x) {
      x = b.slice(x, 1, Range::resolve(std::nullopt, std::nullopt, r.one_of({-2, -1, 2}), 12));
      const int64_t first = r.one_of({0, 1, -6});
      x = b.add(Gather{1, 0, true}, {x, b.ints({first, first + 2, first + 4})});
      return b.slice(x, 1, r.between(0, 1), 2);
    });
    EXPECT_EQ(op_names(checked(r, before, simplify, 0)), Strings{"Slice"});
  });
}

TEST(Simplify, MergesConcatsPadsAndClips) {
  Random r(0);
  const Graph before = graph_on(floats({2, 3}), [](Builder& b, Value x) {
    x = b.concat({x, b.concat({b.concat({x, b.relu(x)}, 1), x}, 1)}, 1);
    x = b.pad(b.pad(x, {1, 0}, {0, 0}), {1, 0}, {0, 2});
    return b.minimum(b.clip(x, -1, 2), 1);
  });
  EXPECT_EQ(op_names(checked(r, before, simplify, 0)), (Strings{"Clip", "Concat", "Pad", "Clip"}));
}

TEST(Simplify, MergesCastsOnlyWhereNoValueChanges) {
  const std::initializer_list<DType> dtypes{DType::boolean, DType::int8,     DType::uint8,
                                            DType::int16,   DType::int32,    DType::int64,
                                            DType::float16, DType::bfloat16, DType::float32};
  for (const DType from : dtypes) {
    const Tensor x = Tensor::of_floats({0, 1, -1, 2.5F, 127, -128, 255, 2049, -70000, 2e9F}).cast(from);
    for (const DType between : dtypes) {
      for (const DType to : dtypes) {
        Graph graph = graph_on(x.type(), [&](Builder& b, Value in) { return b.cast(b.cast(in, between), to); });
        const Tensors expected = run(graph, {x});
        simplify(graph);
        EXPECT_TRUE(are_close(run(graph, {x}), expected, 0)) << fmt::format("{} {} {}", from, between, to);
        if (from == DType::int32 && between == DType::int64) {
          EXPECT_LE(graph.size(), 1U);
        }
      }
    }
  }
}

TEST(Simplify, DropsRepeatsInBodiesToo) {
  Random r(0);
  const auto twice = [](Builder& b, const Values& in) { return Values{b.times(b.plus(in[0], 2), b.plus(in[0], 2))}; };
  const Graph before = graph_of({{DType::boolean}, floats({3})},
                                [&](Builder& b, const Values& in) { return b.branch(in[0], {in[1]}, twice, twice); });
  EXPECT_EQ(count_ops(checked(r, before, simplify), "Binary"), 4);
}

TEST(WidenHalfPrecision, LeavesHalvesOnlyAtTheBoundary) {
  Random r(0);
  const Graph before = graph_of({{DType::boolean}, {DType::float16, {2, 3}}}, [&](Builder& b, const Values& in) {
    const auto square = [](Builder& body, const Values& x) { return Values{body.times(x[0], x[0])}; };
    const Value x = b.matmul(b.relu(in[1]), b.constant(r.floats({3, 3}).cast(DType::float16)));
    return Values{b.plus(b.branch(in[0], {x}, square, square)[0], b.cast(in[0], DType::float16))};
  });
  const Graph after = checked(r, before, widen_half_precision, 5e-3);
  int halves = 0;
  for_each_node(after, [&](const Node& node) { halves += node.output().dtype() == DType::float16 ? 1 : 0; });
  EXPECT_EQ(halves, 1) << to_string(after);
}

}  // namespace
}  // namespace opfit::testing
