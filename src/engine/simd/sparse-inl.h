// Sparse convolution. Only the pairs that exist are multiplied: tap by tap, they are gathered into full tiles of
// registers, which add to sums that stay in the cache until the block is done.
#if defined(OPFIT_ENGINE_SIMD_SPARSE) == defined(HWY_TARGET_TOGGLE)
#ifdef OPFIT_ENGINE_SIMD_SPARSE
#undef OPFIT_ENGINE_SIMD_SPARSE
#else
#define OPFIT_ENGINE_SIMD_SPARSE
#endif

#include "engine/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opfit::engine::HWY_NAMESPACE {

struct Pair {
  int32_t input;  // counted from 1
  int32_t output;
};

// The pairs of one tap. They are filled up to whole tiles with some that add to a spare row.
HWY_INLINE int64_t list_pairs(const SparseBlock& block, int64_t tap, Pair* pairs) {
  const int32_t* entry = block.rulebook + tap;
  const auto rows = static_cast<int32_t>(block.rows);
  int64_t count = 0;
  for (int32_t row = 0; row < rows; ++row, entry += block.taps) {
    pairs[count] = {*entry, row};
    count += *entry != 0 ? 1 : 0;
  }
  while (count % kTileRows != 0) pairs[count++] = {pairs[0].input, rows};
  return count;
}

HWY_INLINE void add_tile(const Pair* pairs, const float* features, int64_t channels, const float* w, float* panel) {
  const float* x[kTileRows];
  V sums[kTileRows][2];
#pragma GCC unroll 8
  for (int r = 0; r < kTileRows; ++r) {
    x[r] = features + (pairs[r].input - 1) * channels;
    sums[r][0] = load(panel + pairs[r].output * kPanelWidth);
    sums[r][1] = load(panel + pairs[r].output * kPanelWidth + kLanes);
  }
#pragma GCC unroll 4
  for (int64_t k = 0; k < channels; ++k, w += kPanelWidth) {
    const V left = load(w);
    const V right = load(w + kLanes);
#pragma GCC unroll 8
    for (int r = 0; r < kTileRows; ++r) {
      const V value = all(x[r][k]);
      sums[r][0] = hn::MulAdd(value, left, sums[r][0]);
      sums[r][1] = hn::MulAdd(value, right, sums[r][1]);
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < kTileRows; ++r) {
    store(sums[r][0], panel + pairs[r].output * kPanelWidth);
    store(sums[r][1], panel + pairs[r].output * kPanelWidth + kLanes);
  }
}

HWY_INLINE void store_sums(const SparseBlock& block) {
  const Epilogue epilogue = block.epilogue;
  const bool clips = epilogue.clips();
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t column = 0; column < block.columns; column += kLanes) {
      const int64_t lane = column % kPanelWidth;
      const int64_t width = block.columns - column;
      const int64_t offset = row * block.columns + column;
      V y = load(block.sums + (column - lane) * (block.rows + 1) + row * kPanelWidth + lane) +
            load(epilogue.bias + column, width);
      if (epilogue.residual != nullptr) y = y + load(epilogue.residual + offset, width);
      if (clips) y = clipped(y, all(epilogue.low), all(epilogue.high));
      store(y, block.result + offset, width);
    }
  }
}

inline void convolve_sparse_block(const SparseBlock& block) {
  Pair pairs[SparseBlock::kMostRows + kTileRows];
  const int64_t channels = block.channels;
  const float* features = block.features;
  for (int64_t tap = 0; tap < block.taps; ++tap) {
    const int64_t count = list_pairs(block, tap, pairs);
    for (int64_t left = 0; left < block.columns; left += kPanelWidth) {
      const float* w = block.panels + (left * block.taps + tap * kPanelWidth) * channels;
      float* panel = block.sums + left * (block.rows + 1);
      for (int64_t first = 0; first < count; first += kTileRows) add_tile(pairs + first, features, channels, w, panel);
    }
  }
  store_sums(block);
}

}  // namespace opfit::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
