#include <cmath>

#include "support/block_weights.h"
#include "support/graphs.h"

namespace opfit::testing {
namespace {

TEST(Tensor, EveryFloat16SurvivesWidening) {
  std::vector<uint16_t> patterns;
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    if ((bits & 0x7FFF) <= 0x7C00) patterns.push_back(static_cast<uint16_t>(bits));
  }
  const Tensor halves = Tensor::copy_of(DType::float16, {std::ssize(patterns)}, std::as_bytes(std::span(patterns)));
  EXPECT_TRUE(halves.cast(DType::float32).cast(DType::float16) == halves);
}

TEST(Tensor, Float16RoundsToEven) {
  const Tensor x = Tensor::of_floats({2049, 2051, 65519, 65520, 0x1p-25F, 0x1.8p-24F});
  EXPECT_EQ(x.cast(DType::float16).floats(), (std::vector<float>{2048, 2052, 65504, INFINITY, 0, 0x1p-23F}));
}

TEST(Tensor, CastsWrapOrSaturate) {
  EXPECT_EQ(Tensor::of_ints({300, -1}).cast(DType::uint8).ints(), (Ints{44, 255}));
  EXPECT_EQ(Tensor::of_floats({-1.9F, 1e10F, NAN}).cast(DType::int32).ints(), (Ints{-1, 2147483647, 0}));
}

TEST(Tensor, QuantizesTiesToEvenAlongAnAxis) {
  const Encoding encoding{DType::int8, Quantization::per_axis({1, 0.5F}, {0, 10}, 0)};
  const Tensor stored = Tensor::of_floats({0.5F, 1.5F, 999, 0.25F, -1, -999}).reshaped({2, 3}).converted(encoding);
  EXPECT_EQ(stored.ints(), (Ints{0, 2, 127, 10, 8, -128}));
  EXPECT_EQ(stored.transposed({1, 0}).floats(), (std::vector<float>{0, 0, 2, -1, 127, -69}));
  EXPECT_THROW(stored.reshaped({6}), Refusal);
}

TEST(Tensor, TransposingMovesEachElement) {
  for_random_cases(40, [](Random& r) {
    const Ints shape = r.sizes(3, 1, 40);
    const Perm p = r.perm(3);
    const Ints moved = Tensor::of_ints(axis_range(0, element_count(shape))).reshaped(shape).transposed(p).ints();
    const Ints sizes = p.apply(shape);
    const Ints strides = p.apply(strides_of(shape));
    for (int64_t i = 0; i < std::ssize(moved); ++i) {
      const int64_t origin =
          i / (sizes[1] * sizes[2]) * strides[0] + i / sizes[2] % sizes[1] * strides[1] + i % sizes[2] * strides[2];
      ASSERT_EQ(moved[i], origin);
    }
  });
}

TEST(Tensor, AViewNeedNotBeAligned) {
  const std::vector<uint8_t> bytes{9, 0, 0, 0x80, 0x3F};
  EXPECT_EQ(Tensor::view(DType::float32, {1}, std::as_bytes(std::span(bytes)).subspan(1), nullptr).item(), 1);
}

TEST(Tensor, StreamingDoesNotKeepADeferredTensor) {
  const Tensor later = Tensor::deferred({DType::int64, {2}}, [] { return Tensor::of_ints({4, 5}); });
  size_t size = 0;
  later.stream([&](Bytes bytes) { size = bytes.size(); });
  EXPECT_EQ(size, 16U);
  EXPECT_TRUE(later.is_pending());
  EXPECT_EQ(later.ints(), (Ints{4, 5}));
}

TEST(Tensor, PacksFourBitValues) {
  const Tensor x = Tensor::of_ints({-8, 7, -1, 2, 3}, DType::int4);
  EXPECT_EQ(x.viewed_as(DType::uint8, {3}).ints(), (Ints{0x78, 0x2F, 0x03}));
  EXPECT_EQ(x.strided({2}, {-2}, 4).ints(), (Ints{3, -1}));
}

TEST(BlockWeights, KeepTheirValuesInOtherBlocks) {
  const Tensor codes = Tensor::of_ints({-8, 7, -1, 2}, DType::int4).reshaped({1, 2, 2});
  const BlockWeights given(codes, Tensor::of<float>({1, 2}, {2, -1}), Tensor::of<int8_t>({1, 2}, {1, -2}), 3);
  EXPECT_EQ(given.real().floats(), (std::vector<float>{-18, 12, -1}));
  for_random_cases(40, [](Random& r) {
    const BlockWeights weights = random_block_weights(r, 3);
    const int64_t size =
        weights.blocks() == 1 ? r.between(1, 128) : weights.block_size() / (weights.block_size() % 2 == 0 ? 2 : 5);
    EXPECT_EQ(weights.with_block_size(size).real(), weights.real());
  });
}

TEST(Tensor, DeferredElementsAreNotComputedForTheirExtremes) {
  const Quantization grid = Quantization::per_tensor(0.5F, 3);
  const Tensor weights = Tensor::of_ints({4, -7, 100, 0}, DType::int8).with_quantization(grid);
  const Tensor later = Tensor::deferred(weights.type(), [&] { return weights; }, weights.extremes());
  EXPECT_EQ(later.extremes().floats(), (Floats{-5, 48.5}));
  EXPECT_TRUE(later.is_pending());
  EXPECT_EQ(later.viewed_as(DType::uint8, {4}).extremes().ints(), (Ints{0, 249}));
  EXPECT_FALSE(weights.real().extremes());
}

}  // namespace
}  // namespace opfit::testing
