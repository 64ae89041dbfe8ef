// The GEMM micro-kernel, which keeps one tile of the result in registers.
#if defined(OPFIT_ENGINE_SIMD_PRODUCT) == defined(HWY_TARGET_TOGGLE)
#ifdef OPFIT_ENGINE_SIMD_PRODUCT
#undef OPFIT_ENGINE_SIMD_PRODUCT
#else
#define OPFIT_ENGINE_SIMD_PRODUCT
#endif

#include <hwy/cache_control.h>

#include "engine/simd.h"
#include "engine/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opfit::engine::HWY_NAMESPACE {

constexpr int64_t kPanelWidth = 2 * kLanes;
constexpr bool kTakesTwoPanels = kLanes == 16;  // AVX-512 has the registers for a tile of four vectors

// Weights that come from memory would stall the first tile to use them. So while the tiles of one strip of panels run,
// each fetches a share of the next strip.
struct Ahead {
  int64_t offset;  // from the block's panels
  int64_t step;    // for each channel
};

// Sets x[r] to the data of one tap in each row of a tile. Returns false if all are zeros. Rows past the end of the
// block repeat its last row.
template <int kRows>
HWY_INLINE bool locate_tap(const ProductBlock& block, int64_t top, int64_t tap, const float** x) {
  bool has_values = false;
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    const float* row = block.table[HWY_MIN(top + r, block.rows - 1) * block.taps + tap];
    has_values |= row != nullptr;
    x[r] = row != nullptr ? row : block.zeros;
  }
  return has_values;
}

// With kWhole, the tile is known to lie within the block.
template <int kRows, int kVectors, bool kWhole>
HWY_INLINE void store_tile(const ProductBlock& block, int64_t top, int64_t left, const V (&sums)[kRows][kVectors]) {
  const Epilogue epilogue = block.epilogue;
  const bool clips = epilogue.clips();
  const int64_t pitch = block.pitch;
  const int64_t height = kWhole ? kRows : block.rows - top;
  float* const result = block.result;
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const int64_t column = left + v * kLanes;
    const int64_t width = kWhole ? kLanes : block.columns - column;
    const V bias = epilogue.bias != nullptr ? load(epilogue.bias + column, width) : all(0);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      if (r >= height) continue;
      const int64_t offset = (top + r) * pitch + column;
      V y = sums[r][v] + bias;
      if (epilogue.residual != nullptr) y = y + load(epilogue.residual + offset, width);
      if (clips) y = clipped(y, all(epilogue.low), all(epilogue.high));
      store(y, result + offset, width);
    }
  }
}

template <int kRows, int kVectors, bool kWhole>
HWY_NOINLINE void multiply_tile(const ProductBlock& block, int64_t top, int64_t left, Ahead ahead = {}) {
  V sums[kRows][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = all(0);

  const int64_t channels = block.channels;
  const int64_t panel_size = block.taps * channels * kPanelWidth;
  const float* later = block.panels + ahead.offset;
  for (int64_t tap = 0; tap < block.taps; ++tap) {
    const float* x[kRows];
    if (!locate_tap<kRows>(block, top, tap, x)) continue;
    const float* w = block.panels + (left * block.taps + tap * kPanelWidth) * channels;
    for (int64_t k = 0; k < channels; ++k, w += kPanelWidth) {
      if constexpr (kVectors <= 2) {
        hwy::Prefetch(w + 32 * kPanelWidth);
      } else {
        __builtin_prefetch(later, 0, 2);  // into the second level
        later += ahead.step;
      }
#pragma GCC unroll 24
      for (int i = 0; i < kRows * kVectors; ++i) {
        const int v = i % kVectors;
        V& sum = sums[i / kVectors][v];
        sum = hn::MulAdd(all(x[i / kVectors][k]), load(w + v / 2 * panel_size + v % 2 * kLanes), sum);
      }
    }
  }
  store_tile<kRows, kVectors, kWhole>(block, top, left, sums);
}

// The rows in [first, end) by the two panels from `left` on.
template <int kVectors>
void multiply_two_panels(const ProductBlock& block, int64_t first, int64_t end, int64_t left) {
  constexpr int64_t kWidth = 2 * kPanelWidth;
  const int64_t depth = block.taps * block.channels;
  const int64_t tiles = (end - first + kTileRows - 1) / kTileRows;
  Ahead ahead{(left + kWidth) * depth, HWY_MIN((kWidth + tiles - 1) / tiles, kLanes)};
  for (int64_t top = first; top < end; top += kTileRows, ahead.offset += ahead.step * depth) {
    if (kVectors == 4 && block.columns - left >= kWidth && end - top >= kTileRows) {
      multiply_tile<kTileRows, 4, true>(block, top, left, ahead);
    } else if (end - top <= 2) {
      multiply_tile<2, kVectors, false>(block, top, left, ahead);
    } else {
      multiply_tile<kTileRows, kVectors, false>(block, top, left, ahead);
    }
  }
}

inline void multiply_block(const ProductBlock& block) {
  for (int64_t first = 0; first < block.rows; first += block.rows_at_once) {
    const int64_t end = HWY_MIN(first + block.rows_at_once, block.rows);
    for (int64_t left = 0; left < block.columns; left += kPanelWidth) {
      const int64_t width = block.columns - left;
      if constexpr (kTakesTwoPanels) {
        if (width > kPanelWidth) {
          (width > 3 * kLanes ? multiply_two_panels<4> : multiply_two_panels<3>)(block, first, end, left);
          left += kPanelWidth;
          continue;
        }
      }
      for (int64_t top = first; top < end; top += kTileRows) {
        if (width <= kLanes) {
          multiply_tile<kTileRows, 1, false>(block, top, left);
        } else if (width >= kPanelWidth && end - top >= kTileRows) {
          multiply_tile<kTileRows, 2, true>(block, top, left);
        } else if (end - top <= 2) {
          multiply_tile<2, 2, false>(block, top, left);
        } else {
          multiply_tile<kTileRows, 2, false>(block, top, left);
        }
      }
    }
  }
}

}  // namespace opfit::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
