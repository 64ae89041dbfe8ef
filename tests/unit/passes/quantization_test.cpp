#include "passes/passes.h"
#include "support/graphs.h"

namespace opfit::testing {
namespace {

Type image(const Encoding& encoding) { return Type{.shape = {1, 3, 5, 5}}.with_encoding(encoding); }

Encoding any_encoding(Random& r) { return r.quantized(r.one_of({DType::int8, DType::uint8})); }

Value weights(Builder& b, Random& r, const Ints& shape, int axis) {
  const Floats scales = r.floats({shape[axis]}, 0.001, 0.003).floats();
  const Quantization q = Quantization::per_axis(scales, Ints(scales.size(), 0), axis);
  return b.dequantize(b.constant(r.tensor({DType::int8, to_shape(shape), q})));
}

Value conv(Builder& b, Random& r, Value x, bool has_bias) {
  Values inputs{x, weights(b, r, {3, 3, 2, 2}, 0)};
  if (has_bias) inputs.push_back(b.constant(r.floats({3})));
  return b.add(Conv{Window::unit(2)}, inputs);
}

int float_values(const Graph& graph) {
  int count = 0;
  for_each_node(graph, [&](const Node& node) { count += node.output().is_float() ? 1 : 0; });
  return count;
}

using Pattern = std::function<Value(Builder& b, Random& r, Value x)>;

Graph between_quantizers(Random& r, const Pattern& pattern) {
  return graph_of({image(any_encoding(r))}, [&](Builder& b, const Values& in) {
    return Values{b.convert(pattern(b, r, b.dequantize(in[0])), any_encoding(r))};
  });
}

// Folding must leave no float value, unfolding no arithmetic on quantized types, and both the same results.
void expect_folds(const Pattern& pattern, int steps = 0) {
  for_random_cases(30, [&](Random& r) {
    Graph graph = between_quantizers(r, pattern);
    const Tensors inputs = random_inputs(r, graph);
    const Tensors expected = run(graph, inputs);
    fold_quantization(graph);
    EXPECT_EQ(float_values(graph), 0) << to_string(graph);
    const Tensors folded = run(graph, inputs);
    EXPECT_TRUE(are_close(folded, expected, 0, steps));

    unfold_quantization(graph);
    for_each_node(graph, [](const Node& node) {
      EXPECT_FALSE(node.op.traits().category == OpCategory::arithmetic && node.input(0).is_quantized());
    });
    EXPECT_TRUE(are_close(run(graph, inputs), folded, 0));
  });
}

TEST(FoldQuantization, GoesThroughClipsAndPools) {
  expect_folds([](Builder& b, Random& r, Value x) {
    const Value y = b.clip(conv(b, r, x, false), r.one_of({0.0, -1.0}), r.one_of({1.5, kInfinity}));
    return b.add(Pool{PoolFn::max, {2, 2}, Window::unit(2)}, y);
  });
}

TEST(FoldQuantization, QuantizesAFloatBias) {
  expect_folds([](Builder& b, Random& r, Value x) { return b.relu(conv(b, r, x, true)); }, 1);
}

TEST(FoldQuantization, TakesInAnAddedBias) {
  expect_folds(
      [](Builder& b, Random& r, Value x) {
        if (r.chance()) return b.plus(conv(b, r, x, r.chance()), b.constant(r.floats({1, 3, 1, 1})));
        const Tensor bias = r.floats({4}).converted({DType::int32, Quantization::per_tensor(1e-4F, 0)});
        return b.plus(b.matmul(x, weights(b, r, {5, 4}, 1)), b.dequantize(b.constant(bias)));
      },
      1);
}

TEST(FoldQuantization, QuantizesConstantOperands) {
  expect_folds(
      [](Builder& b, Random& r, Value x) {
        if (r.chance()) return b.minus(b.constant(r.floats({1, 3, 1, 1}, -1, 1)), x);
        return b.binary(r.one_of({BinaryFn::mul, BinaryFn::div}), x, r.real(-2, -0.5));
      },
      1);
}

TEST(FoldQuantization, MovesStoredValues) {
  expect_folds([](Builder& b, Random& r, Value x) {
    const Value padded = b.pad(x, {0, 0, 1, 0}, {0, 0, 0, 2}, PadMode::constant, r.one_of({0.0, 0.37}));
    return b.reshape(b.transpose(padded, r.perm(4)), {-1});
  });
}

TEST(FoldQuantization, JoinsDifferentEncodingsAndServesSeveralUsers) {
  expect_folds([](Builder& b, Random& r, Value x) {
    const Value squashed = b.dequantize(b.convert(b.unary(UnaryFn::tanh, x), any_encoding(r)));
    return b.concat({x, squashed, b.times(x, squashed)}, 1);
  });
}

TEST(FoldQuantization, LeavesWhatRoundingWouldSpoil) {
  Random r(0);
  const Pattern wide_constant = [](Builder& b, Random&, Value x) {
    return b.plus(x, b.along_axis(b.constant(Tensor::of_floats({1000, 0.7F, -1.3F})), 1, 4));
  };
  const Pattern float_weights = [](Builder& b, Random& random, Value x) {
    return b.matmul(x, b.constant(random.floats({5, 2})));
  };
  for (const Pattern& pattern : {wide_constant, float_weights}) {
    Graph graph = between_quantizers(r, pattern);
    fold_quantization(graph);
    EXPECT_EQ(float_values(graph), 2);
  }
}

TEST(FoldQuantization, RequantizesOnceOrNotAtAll) {
  Random r(0);
  const Encoding own = r.quantized();
  for (const Encoding& to : {own, r.quantized()}) {
    Graph graph = graph_of({image(own)},
                           [&](Builder& b, const Values& in) { return Values{b.convert(b.dequantize(in[0]), to)}; });
    fold_quantization(graph);
    EXPECT_EQ(graph.size(), to == own ? 0U : 1U);
  }
}

TEST(FoldQuantization, KeepsScalesThroughOpsOnPlainIntegers) {
  for_random_cases(30, [](Random& r) {
    const Encoding encoding = r.quantized(DType::uint8);
    Graph graph = graph_of({image(encoding)}, [&](Builder& b, const Values& in) {
      Value plain = b.pad(b.add(Reinterpret{}, in[0]), {0, 0, 1, 1}, {0, 0, 0, 0}, PadMode::constant, 7);
      plain = b.clip(b.add(Pool{PoolFn::max, {2, 1}, Window::unit(2)}, plain), 3, 200);
      return Values{b.add(Reinterpret{encoding.quantization}, plain)};
    });
    const Tensors inputs = random_inputs(r, graph);
    const Tensors expected = run(graph, inputs);
    fold_quantization(graph);
    EXPECT_EQ(count_ops(graph, "Reinterpret"), 0);
    EXPECT_TRUE(are_close(run(graph, inputs), expected, 0));
  });
}

TEST(UnfoldQuantization, PutsNoPairBeforeAFusedClip) {
  Random r(0);
  Graph graph =
      between_quantizers(r, [](Builder& b, Random& random, Value x) { return b.relu(conv(b, random, x, true)); });
  fold_quantization(graph);
  unfold_quantization(graph);
  EXPECT_EQ(count_ops(graph, "Clip"), 1);
  EXPECT_EQ(count_ops(graph, "Quantize"), 1);
}

TEST(RemoveQuantization, KeepsTheActivationThatARangeImplies) {
  for_random_cases(30, [](Random& r) {
    const Encoding given = r.quantized();
    const Encoding positive{DType::int8, Quantization::per_tensor(0.01F, -128)};
    const bool has_plain_ports = r.chance();
    Graph graph = graph_of({image(has_plain_ports ? Encoding{DType::int8} : given)}, [&](Builder& b, const Values& in) {
      const Value x = b.dequantize(b.add(Reinterpret{given.quantization}, in[0]));
      const Value y = b.transpose(b.convert(conv(b, r, x, true), positive), {0, 2, 3, 1});
      return Values{has_plain_ports ? b.add(Reinterpret{}, y) : y};
    });
    if (r.chance()) fold_quantization(graph);
    const Tensor stored = r.tensor(image(given));
    const Tensor expected = run(graph, {has_plain_ports ? stored.with_quantization({}) : stored})[0];

    remove_quantization(graph);
    EXPECT_EQ(float_values(graph), std::ssize(graph.nodes())) << to_string(graph);
    EXPECT_EQ(count_ops(graph, "Dequantize"), 0);
    const Tensor real = expected.with_quantization(positive.quantization).real();
    EXPECT_TRUE(are_close(run(graph, {stored.real()}), {real}, 0.0051));
  });
}

}  // namespace
}  // namespace opfit::testing
