#include "verify/loss.h"

#include <cmath>

#include "support/graphs.h"

namespace opfit::testing {
namespace {

using Change = std::function<float(float value, size_t place, Random& random)>;

// The loss of one output, over 32 calls that `make` fills and `change` spoils.
Difference loss(const OutputSpec& output, const Ints& shape, const std::function<Floats(Random&)>& make,
                const Change& change, std::optional<double> tolerance = {}) {
  Random random(1);
  std::vector<Tensors> expected;
  std::vector<Tensors> got;
  for (int call = 0; call < 32; ++call) {
    Floats values = make(random);
    expected.push_back({Tensor::of(shape, values)});
    for (size_t i = 0; i < values.size(); ++i) values[i] = change(values[i], i, random);
    got.push_back({Tensor::of(shape, values)});
  }
  return losses({output}, expected, got, tolerance).at(0);
}

Change rounded_to(double step) {
  return [step](float value, size_t, Random&) { return static_cast<float>(step * std::round(value / step)); };
}

constexpr size_t kAnchors = 200;
constexpr size_t kColumns = 8;
const Ints kTable{1, kAnchors, kColumns};
const OutputSpec kScores{.has_scores = true};

bool is_object(size_t place) { return place / kColumns % 50 == 0; }

// Four pixels and four scores for each anchor. With `objectness`, the first score says whether the others count.
Floats detections(Random& random, bool objectness) {
  Floats values(kAnchors * kColumns);
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t column = i % kColumns;
    const bool is_high = is_object(i) && (column == 5 + i / kColumns % 3 || (objectness && column == 4));
    const double faint = objectness && column > 4 && !is_object(i) ? 0.6 : 0.01;
    values[i] = static_cast<float>(column < 4 ? random.real(0, 320)
                                   : is_high  ? random.real(0.3, 1)
                                              : random.real(0, faint));
  }
  return values;
}

TEST(Loss, ScoresNeedLevelsOfTheirOwnBesidePixels) {
  const auto make = [](Random& random) { return detections(random, false); };
  EXPECT_FALSE(loss(kScores, kTable, make, rounded_to(1.25)).is_within());
  EXPECT_FALSE(loss(kScores, kTable, make, rounded_to(2.5)).is_within());
  EXPECT_EQ(loss(kScores, kTable, make, rounded_to(0.3)).measure, Measure::levels);
  EXPECT_TRUE(loss(kScores, kTable, make, rounded_to(1.0 / 128)).is_within());
  EXPECT_TRUE(loss(kScores, kTable, make, rounded_to(1.25), 0.1).is_within());
}

TEST(Loss, ADetectorsBackgroundMayBeNoisyButItsDetectionsMustStay) {
  const auto make = [](Random& random) { return detections(random, true); };
  const Change noisy_background = [](float value, size_t place, Random& random) {
    if (is_object(place) || place % kColumns == 4) return value;
    return static_cast<float>(random.real(0, place % kColumns < 4 ? 320 : 0.6));
  };
  const Change no_objects = [](float value, size_t place, Random&) { return place % kColumns == 4 ? 0 : value; };
  EXPECT_TRUE(loss(kScores, kTable, make, noisy_background).is_within());
  EXPECT_FALSE(loss(kScores, kTable, make, no_objects).is_within());
}

TEST(Loss, ClearTopClassesMustStayThoughTheErrorIsSmall) {
  const auto logits = [](Random& random) {
    Floats values = random.floats({1000}, -1, 1).floats();
    values[random.between(0, 999)] = 3;
    return values;
  };
  const Change noisy = [](float value, size_t, Random& random) {
    return value + static_cast<float>(random.real(-0.3, 0.3));
  };
  const Change clipped = [](float value, size_t, Random&) { return std::min(value, 0.9F); };
  EXPECT_TRUE(loss({}, {1, 1000}, logits, noisy).is_within());
  const Difference found = loss({}, {1, 1000}, logits, clipped);
  EXPECT_FALSE(found.is_within());
  EXPECT_EQ(found.measure, Measure::top);
}

TEST(Loss, ALetterMayComeOneFrameLate) {
  const auto spoken = [](int64_t delay) {
    Floats logits(60 * 8, 3);
    for (int64_t frame = 0; frame < 60; ++frame) logits[frame * 8 + (frame + 24 - delay) / 3 % 8] = 4;
    return Tensors{Tensor::of({1, 60, 8}, logits)};
  };
  EXPECT_TRUE(losses({{}}, {spoken(0)}, {spoken(1)}, {})[0].is_within());
  EXPECT_FALSE(losses({{}}, {spoken(0)}, {spoken(3)}, {})[0].is_within());
}

TEST(Loss, ASmallQuantityBesideALargeOneMustSurvive) {
  const auto make = [](Random& random) {
    return Floats{static_cast<float>(random.real(1e4, 1e5)), static_cast<float>(random.real(-9, 9))};
  };
  EXPECT_FALSE(loss({}, {1, 2}, make, rounded_to(400)).is_within());
  EXPECT_TRUE(loss({}, {1, 2}, make, rounded_to(0.1)).is_within());
}

TEST(Loss, AFewDeadFeaturesMayBeLost) {
  const auto make = [](Random& random) {
    Floats values = random.floats({64}).floats();
    values[7] *= 1e-3F;
    return values;
  };
  EXPECT_TRUE(loss({}, {1, 64}, make, rounded_to(0.03)).is_within());
}

TEST(Loss, AMapOfLabelsIsNotRightForBeingBackground) {
  Ints labels(100);
  std::fill_n(labels.begin(), 10, 3);
  Ints shifted = labels;
  std::rotate(shifted.begin(), shifted.begin() + 1, shifted.end());
  const auto keeps = [&](const Ints& got) {
    return losses({{}}, {{Tensor::of_ints(labels)}}, {{Tensor::of_ints(got)}}, {})[0].is_within();
  };
  EXPECT_TRUE(keeps(shifted));
  EXPECT_FALSE(keeps(Ints(100)));
}

TEST(Loss, StrongRankedRowsMustBeFoundInAnyOrder) {
  const OutputSpec ranked{.is_ranked = true};
  const auto keeps = [&](const Floats& rows) {
    const Tensor want = Tensor::of<float>({1, 3, 3}, {10.5F, 1, 0.9F, 50.5F, 2, 0.8F, 90.5F, 3, 0.1F});
    const Tensor got = Tensor::of({1, 3, 3}, rows);
    return losses({ranked}, {{want}, {want}, {want}}, {{got}, {got}, {got}}, {})[0].is_within();
  };
  EXPECT_TRUE(keeps({51, 2, 0.85F, 11, 1, 0.8F, 30, 7, 0.12F}));
  EXPECT_FALSE(keeps({10.5F, 1, 0.9F, 50.5F, 4, 0.8F, 90.5F, 3, 0.1F}));
  EXPECT_FALSE(keeps({40, 1, 0.9F, 80, 2, 0.8F, 90.5F, 3, 0.1F}));
}

TEST(Loss, InventedDetectionsCount) {
  const Tensor want = Tensor::of<float>({1, 3, 2}, {10.5F, 0.9F, 50.5F, 0.1F, 90.5F, 0.05F});
  const Tensor got = Tensor::of<float>({1, 3, 2}, {10.5F, 0.9F, 50.5F, 0.85F, 90.5F, 0.8F});
  EXPECT_FALSE(losses({{.is_ranked = true}}, {{want}, {want}}, {{got}, {got}}, {})[0].is_within());
}

TEST(Loss, OneCallThatGivesNanIsTooMany) {
  const Tensors good{Tensor::of_floats({1, 2})};
  const Tensors bad{Tensor::of_floats({1, NAN})};
  EXPECT_FALSE(losses({{}}, {good, good, good}, {good, bad, good}, {})[0].is_within());
}

TEST(Difference, ASliceIsHeldToItsOwnSizeInEveryPrecision) {
  Random random(2);
  const Floats want = detections(random, false);
  Floats have = want;
  for (size_t i = 0; i < have.size(); ++i) have[i] *= i % kColumns < 4 ? 1 : 0.5F;
  for (const Precision precision : {Precision::full, Precision::half, Precision::quantized}) {
    for (const OutputSpec& output : {kScores, OutputSpec{}}) {
      EXPECT_FALSE(difference(Tensor::of(kTable, want), Tensor::of(kTable, have), {precision}, output).is_within());
    }
  }
}

}  // namespace
}  // namespace opfit::testing
