#include "verify/difference.h"

#include <cmath>

#include "passes/io_map.h"
#include "support/graphs.h"
#include "verify/model_under_test.h"

namespace opfit::testing {
namespace {

bool within(const Tensor& expected, const Tensor& got, const Tolerance& tolerance = {}) {
  return difference(expected, got, tolerance).is_within();
}

TEST(Difference, FloatsAgreeToAShareOfTheLargest) {
  const Tensor expected = Tensor::of_floats({100, 0});
  EXPECT_TRUE(within(expected, Tensor::of_floats({100, 0.09F})));
  EXPECT_FALSE(within(expected, Tensor::of_floats({100, 0.11F})));
  EXPECT_FALSE(within(expected, Tensor::of_floats({100, NAN})));
  EXPECT_FALSE(within(expected, expected.reshaped({1, 2})));
  EXPECT_FALSE(within(Tensor::of_floats({INFINITY, 1}), Tensor::of_floats({INFINITY, 2})));
  EXPECT_FALSE(within(Tensor::of_floats({0}), Tensor::of_floats({0.01F})));
  EXPECT_TRUE(within(Tensor::of_floats({0}), Tensor::of_floats({1e-7F})));
}

TEST(Difference, IntegersMayBeAStepOffOnlyIfRealNumbersMadeThem) {
  const Tensor expected = Tensor::of_ints({1, 2}, DType::int8);
  const Tensor got = Tensor::of_ints({2, 1}, DType::int8);
  EXPECT_TRUE(within(expected, got, {Precision::quantized}));
  EXPECT_FALSE(within(expected, got, {Precision::full, false}));
  EXPECT_FALSE(within(Tensor::of_ints({int64_t{1} << 60}), Tensor::of_ints({(int64_t{1} << 60) + 1})));
}

TEST(Difference, RankedRowsMaySwapOnlyIfTheirScoresTie) {
  const auto labels_match = [](const Floats& scores, const Ints& labels, bool ranked = true) {
    const Tensor same = Tensor::of_floats(scores);
    return differences({{"scores", {}, ranked}, {"labels", {}, ranked}}, {same, Tensor::of_ints({1, 2, 3})},
                       {same, Tensor::of_ints(labels)}, {})[1]
        .is_within();
  };
  EXPECT_TRUE(labels_match({0.9F, 0.5F, 0.5F}, {1, 3, 2}));
  EXPECT_FALSE(labels_match({0.9F, 0.5F, 0.5F}, {1, 3, 2}, false));
  EXPECT_FALSE(labels_match({0.9F, 0.5F, 0.4F}, {1, 3, 2}));
  EXPECT_FALSE(labels_match({0.9F, 0.5F, 0.5F}, {4, 5, 6}));
  EXPECT_FALSE(labels_match({0.9F, 0.5F, 0.5F}, {3, 2, 1}));
}

TEST(Difference, AStepOfAMaskIsNotRounding) {
  EXPECT_FALSE(within(Tensor::of_ints({0, 1, 1}, DType::uint8), Tensor::of_ints({1, 0, 0}, DType::uint8)));
  EXPECT_TRUE(within(Tensor::of_ints({0, 90, 200}, DType::uint8), Tensor::of_ints({1, 89, 200}, DType::uint8)));
}

TEST(Difference, MaskedScoresDoNotWidenTheLimit) {
  for (const Tolerance& tolerance : {Tolerance{}, Tolerance{Precision::quantized}}) {
    const Tensor expected = Tensor::of_floats({1, 2, -1e9F});
    EXPECT_TRUE(within(expected, Tensor::of_floats({1, 2, -1.0001e9F}), tolerance));
    EXPECT_FALSE(within(expected, Tensor::of_floats({2, 1, -1e9F}), tolerance));
    EXPECT_FALSE(within(expected, Tensor::of_floats({1, 2, 0}), tolerance));
  }
}

TEST(IoMap, BackwardIsThePreprocessingAndUndoesForward) {
  const PortChange change{.before = {DType::float32},
                          .after = {DType::float32},
                          .perm = Perm{1, 0},
                          .preprocessing = {true, {1, 2, 3}, {2}, 0}};
  const Tensor raw = Tensor::of<float>({1, 3}, {13, 22, 31});
  EXPECT_EQ(change.backward(raw), Tensor::of<float>({3, 1}, {15, 10, 5}));
  EXPECT_EQ(change.forward(change.backward(raw)), raw);
}

}  // namespace
}  // namespace opfit::testing
