// Loops over one row of block-quantized weights.
#if defined(OPFIT_ENGINE_SIMD_BLOCKS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPFIT_ENGINE_SIMD_BLOCKS
#undef OPFIT_ENGINE_SIMD_BLOCKS
#else
#define OPFIT_ENGINE_SIMD_BLOCKS
#endif

#include "engine/simd.h"
#include "engine/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opfit::engine::HWY_NAMESPACE {

// Calls use(place, steps) for each vector of a block's codes, less their zero point, in the order that CodeRow gives.
template <class Use>
HWY_INLINE void for_each_vector(const CodeRow& row, int64_t block, Use use) {
  const hn::RebindToSigned<Tag> words;
  const V zero_point = all(row.zero_points[block]);
  const int64_t high_halves = row.blocks * row.block_bytes;
  for (int64_t at = block * row.block_bytes, end = at + row.block_bytes; at < end; at += kLanes) {
    const auto bytes = hn::PromoteTo(words, hn::LoadU(hn::Rebind<uint8_t, Tag>(), row.codes + at));
    if (row.is_packed) {
      use(at, hn::ConvertTo(Tag(), hn::And(bytes, hn::Set(words, 15))) - zero_point);
      use(high_halves + at, hn::ConvertTo(Tag(), hn::ShiftRight<4>(bytes)) - zero_point);
    } else {
      use(at, hn::ConvertTo(Tag(), bytes) - zero_point);
    }
  }
}

inline float dot_codes(const CodeRow& row, const float* x) {
  V total = all(0);
  for (int64_t block = 0; block < row.blocks; ++block) {
    V sums = all(0);
    for_each_vector(row, block,
                    [&](int64_t place, V steps) HWY_ATTR { sums = hn::MulAdd(steps, load(x + place), sums); });
    total = hn::MulAdd(sums, all(row.scales[block]), total);
  }
  return total_of(total);
}

inline void dequantize_codes(const CodeRow& row, float* weights) {
  for (int64_t block = 0; block < row.blocks; ++block) {
    const V scale = all(row.scales[block]);
    for_each_vector(row, block, [&](int64_t place, V steps) HWY_ATTR { store(steps * scale, weights + place); });
  }
}

}  // namespace opfit::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
