#include "verify/seeding/seeds.h"

#include <cmath>
#include <set>

#include "support/graphs.h"
#include "verify/seeding/sizes.h"

namespace opfit::testing {
namespace {

constexpr int kSeeds = 8;

std::set<int64_t> values_seen(const Graph& graph, size_t input = 0) {
  std::set<int64_t> seen;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Ints values = seeded_inputs(graph, graph.inputs().size(), *usual_sizes(graph), seed)[input].ints();
    seen.insert(values.begin(), values.end());
  }
  return seen;
}

Value table(Builder& b, int64_t rows) { return b.constant(Tensor::zeros(DType::float32, {rows, 2})); }

TEST(Seeds, IndicesCoverTheirTableAndNoMore) {
  const Graph graph = graph_of({{DType::int32, {200}}}, [](Builder& b, const Values& x) {
    return Values{b.gather(table(b, 7), b.cast(b.reshape(x[0], {2, 100}), DType::int64), 0)};
  });
  EXPECT_EQ(values_seen(graph), (std::set<int64_t>{0, 1, 2, 3, 4, 5, 6}));
}

TEST(Seeds, PositionsStayInTheirTableAfterAnOffset) {
  const Graph graph = graph_of({{DType::int64, {100}}}, [](Builder& b, const Values& x) {
    return Values{b.gather(table(b, 7), b.plus(x[0], 2), 0)};
  });
  EXPECT_EQ(values_seen(graph), (std::set<int64_t>{0, 1, 2, 3, 4}));
}

TEST(Seeds, AMaskThatAlsoCountsPositionsStaysAMask) {
  const Graph graph = graph_of({{DType::int64, {2, 20}}}, [](Builder& b, const Values& x) {
    const Value positions = b.cast(b.minus(b.add(CumSum{1}, x[0]), 1), DType::float32);
    return Values{b.unary(UnaryFn::sin, positions)};
  });
  EXPECT_EQ(values_seen(graph), (std::set<int64_t>{0, 1}));
}

TEST(Seeds, AFloatMaskHoldsZerosAndOnesAndNoEmptyRow) {
  const Graph graph = graph_of({{DType::float32, {50, 3}}},
                               [](Builder& b, const Values& x) { return Values{b.times(b.minus(1, x[0]), -1e4)}; });
  for (int seed = 0; seed < kSeeds; ++seed) {
    const std::vector<float> mask = seeded_inputs(graph, 1, {}, seed)[0].floats();
    EXPECT_EQ(std::set(mask.begin(), mask.end()), (std::set<float>{0, 1}));
    for (size_t row = 0; row < mask.size(); row += 3) EXPECT_GT(mask[row] + mask[row + 1] + mask[row + 2], 0);
  }
}

TEST(Seeds, RotaryPositionsGoFarBeyondOne) {
  const Graph graph = graph_of({{DType::int64, {20, 1}}}, [](Builder& b, const Values& x) {
    const Value frequencies = b.constant(Tensor::of<float>({1, 2}, {1, 0.01F}));
    return Values{b.unary(UnaryFn::cos, b.matmul(b.cast(x[0], DType::float32), frequencies))};
  });
  EXPECT_GT(*values_seen(graph).rbegin(), 200);
}

TEST(Seeds, TripsStayFewThoughTheyAreComputed) {
  const Graph graph = graph_of({{DType::int64, {}}, {DType::float32, {2}}}, [](Builder& b, const Values& x) {
    return b.loop(b.binary(BinaryFn::div, x[0], 2), {}, {x[1]}, {}, [](Builder& body, const Values& in) {
      return Values{body.scalar(1, DType::boolean), body.times(in[1], 2)};
    });
  });
  EXPECT_EQ(values_seen(graph), (std::set<int64_t>{2, 3}));
}

TEST(Seeds, WhatSetsDurationsKeepsThemShort) {
  const Graph graph = graph_of({{DType::float32, {64}}, {DType::float32, {1}}}, [](Builder& b, const Values& x) {
    const Value frames = b.divide(b.unary(UnaryFn::exp, b.reduce(ReduceFn::max, x[0], {0})), x[1]);
    return Values{b.iota(b.to_dims(b.cast(frames, DType::int64), true)[0])};
  });
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Tensors inputs = seeded_inputs(graph, 2, {}, seed);
    for (const float style : inputs[0].floats()) EXPECT_LE(std::abs(style), 0.125);
    EXPECT_GE(inputs[1].item(), 0.7);
  }
}

TEST(Seeds, IndicesOfAScatterAllDiffer) {
  const Graph graph = graph_of({{DType::int64, {10}}, {DType::float32, {10}}}, [](Builder& b, const Values& x) {
    return Values{b.add(ScatterElements{}, {b.full({12}, 0), x[0], x[1]})};
  });
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Ints indices = seeded_inputs(graph, 2, {}, seed)[0].ints();
    EXPECT_EQ(std::set(indices.begin(), indices.end()).size(), 10);
  }
}

TEST(Seeds, APictureHasBothSmoothAreasAndEdges) {
  for (const Shape& shape : {Shape{1, 3, 96, 96}, Shape{1, 96, 96, 3}}) {
    const Graph graph =
        graph_of({{DType::float32, shape}}, [](Builder& b, const Values& x) { return Values{b.relu(x[0])}; });
    const std::vector<float> pixels = seeded_inputs(graph, 1, {}, 0)[0].floats();
    const size_t next = shape.back() == 3 ? 3 : 1;
    size_t smooth = 0;
    size_t edges = 0;
    for (size_t i = next; i < pixels.size(); ++i) {
      smooth += std::abs(pixels[i] - pixels[i - next]) < 0.05;
      edges += std::abs(pixels[i] - pixels[i - next]) > 0.3;
    }
    EXPECT_GT(smooth, pixels.size() / 2);
    EXPECT_GT(edges, pixels.size() / 100);
  }
}

TEST(Sizes, EveryChoiceSuitsTheGraph) {
  const Dim a = Dim::input_symbol("length");
  const Dim b = Dim::input_symbol("length");
  const Graph graph = graph_of({{DType::float32, {a}}, {DType::float32, {b}}}, [](Builder& builder, const Values& x) {
    return Values{builder.reshape(x[0], {-1, 7}), x[1]};
  });
  const SizeChooser chooser(graph);
  std::vector<SizeChoice> choices;
  const auto collect = [&](const SizeChoice& choice) {
    choices.push_back(choice);
    return false;
  };
  chooser.offer_usual(collect);
  ASSERT_FALSE(choices.empty());
  const SizeChoice usual = choices[0];
  for (const SizeAim aim : {SizeAim::unequal, SizeAim::odd, SizeAim::smallest}) {
    const size_t before = choices.size();
    chooser.offer(aim, usual, collect);
    EXPECT_GT(choices.size(), before);
  }
  for (const SizeChoice& choice : choices) {
    EXPECT_EQ(choice.sizes.at(a), choice.sizes.at(b));
    EXPECT_EQ(choice.sizes.at(a).value() % 7, 0);
  }
}

}  // namespace
}  // namespace opfit::testing
