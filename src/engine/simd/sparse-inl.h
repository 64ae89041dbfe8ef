// Sparse convolution. For each tap, only the (input, output) pairs in the rulebook are multiplied. Their sums stay in
// the cache until the block is done. add_tiles and add_nonzeros add in the same order, so they round alike.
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

// Lists and counts the pairs of one tap. Pads the list to whole tiles with dummy pairs that add to a spare row.
HWY_INLINE int64_t list_pairs(const SparseBlock& block, int64_t tap, Pair* pairs) {
  const int32_t* entry = block.rulebook + tap;
  const auto rows = static_cast<int32_t>(block.rows);
  int64_t count = 0;
  for (int32_t row = 0; row < rows; ++row, entry += block.taps) {
    pairs[count] = {*entry, row};
    count += *entry != 0 ? 1 : 0;
  }
  for (int64_t i = count; i % kTileRows != 0; ++i) pairs[i] = {pairs[0].input, rows};
  return count;
}

// The offset of a row's n-th vector, in panels that hold two vectors each and are `pitch` apart.
HWY_INLINE int64_t place_of(int vector, int64_t pitch) { return vector / 2 * pitch + vector % 2 * kLanes; }

template <int kVectors>
HWY_NOINLINE void add_tiles(const SparseBlock& block, const Pair* pairs, int64_t count, const float* w, float* strip) {
  const int64_t channels = block.channels;
  const int64_t weight_pitch = kPanelWidth * block.taps * channels;
  const int64_t sum_pitch = kPanelWidth * (block.rows + 1);
  for (const Pair* tile = pairs; tile < pairs + count; tile += kTileRows) {
    const float* x[kTileRows];
    V sums[kTileRows][kVectors];
#pragma GCC unroll 8
    for (int r = 0; r < kTileRows; ++r) {
      x[r] = block.features + (tile[r].input - 1) * channels;
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i)
        sums[r][i] = load(strip + tile[r].output * kPanelWidth + place_of(i, sum_pitch));
    }
#pragma GCC unroll 4
    for (int64_t k = 0; k < channels; ++k) {
      V weights[kVectors];
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) weights[i] = load(w + k * kPanelWidth + place_of(i, weight_pitch));
#pragma GCC unroll 8
      for (int r = 0; r < kTileRows; ++r) {
        const V value = all(x[r][k]);
#pragma GCC unroll 4
        for (int i = 0; i < kVectors; ++i) sums[r][i] = hn::MulAdd(value, weights[i], sums[r][i]);
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < kTileRows; ++r) {
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i)
        store(sums[r][i], strip + tile[r].output * kPanelWidth + place_of(i, sum_pitch));
    }
  }
}

inline int64_t mark_nonzeros(const float* features, int64_t rows, int64_t channels, uint64_t* marks) {
  int64_t count = 0;
  for (int64_t row = 0; row < rows; ++row, features += channels) {
    for (int64_t first = 0; first < channels; first += kMarksPerWord) {
      uint64_t word = 0;
      for (int64_t k = first; k < HWY_MIN(first + kMarksPerWord, channels); k += kLanes) {
        uint8_t bytes[8] = {};
        hn::StoreMaskBits(Tag(), hn::Not(load(features + k, channels - k) == all(0)), bytes);
        for (int64_t i = 0; i < kLanes; i += 8) word |= uint64_t{bytes[i / 8]} << (k - first + i);
      }
      *marks++ = word;
      count += static_cast<int64_t>(hwy::PopCount(word));
    }
  }
  return count;
}

constexpr int64_t kStripWidth = kStripPanels * kPanelWidth;
constexpr int kStripVectors = kStripWidth / kLanes;

// Multiplies one pair at a time, across a strip of columns, and skips the channels that are zero. Each product needs
// its own load of weights, so channels are taken 64 at a time (one word of the mask), whose weights fit the L1 cache.
inline HWY_NOINLINE void add_nonzeros(const SparseBlock& block, const Pair* pairs, int64_t count, const float* w,
                                      float* strip) {
  const int64_t channels = block.channels;
  const int64_t words = mark_words(channels);
  const int64_t weight_pitch = kPanelWidth * block.taps * channels;
  const int64_t sum_pitch = kPanelWidth * (block.rows + 1);
  for (int64_t word = 0; word < words; ++word, w += kMarksPerWord * kPanelWidth) {
    const float* features = block.features + word * kMarksPerWord;
    const uint64_t* marks = block.nonzeros + word;
    for (const Pair* pair = pairs; pair != pairs + count; ++pair) {
      const float* x = features + (pair->input - 1) * channels;
      float* y = strip + pair->output * kPanelWidth;
      V sums[kStripVectors];
#pragma GCC unroll 8
      for (int i = 0; i < kStripVectors; ++i) sums[i] = load(y + place_of(i, sum_pitch));
      for (uint64_t left = marks[(pair->input - 1) * words]; left != 0; left &= left - 1) {
        const size_t k = hwy::Num0BitsBelowLS1Bit_Nonzero64(left);
        const V value = all(x[k]);
#pragma GCC unroll 8
        for (int i = 0; i < kStripVectors; ++i) {
          sums[i] = hn::MulAdd(value, load(w + place_of(i, weight_pitch) + k * kPanelWidth), sums[i]);
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kStripVectors; ++i) store(sums[i], y + place_of(i, sum_pitch));
    }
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
  for (int64_t tap = 0; tap < block.taps; ++tap) {
    const int64_t count = list_pairs(block, tap, pairs);
    for (int64_t left = 0; left < block.columns;) {
      const float* w = block.panels + (left * block.taps + tap * kPanelWidth) * channels;
      float* panel = block.sums + left * (block.rows + 1);
      if (block.nonzeros != nullptr && left + kStripWidth <= block.columns) {
        add_nonzeros(block, pairs, count, w, panel);
        left += kStripWidth;
      } else if (kLanes >= 16 && left + 2 * kPanelWidth <= block.columns) {  // AVX-512 has the registers for two panels
        add_tiles<4>(block, pairs, count, w, panel);
        left += 2 * kPanelWidth;
      } else {
        (block.columns - left <= kLanes ? add_tiles<1> : add_tiles<2>)(block, pairs, count, w, panel);
        left += kPanelWidth;
      }
    }
  }
  store_sums(block);
}

}  // namespace opfit::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
