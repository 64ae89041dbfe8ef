// The loops that calibration runs over every value that it sees.
#if defined(OPFIT_ENGINE_SIMD_STATISTICS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPFIT_ENGINE_SIMD_STATISTICS
#undef OPFIT_ENGINE_SIMD_STATISTICS
#else
#define OPFIT_ENGINE_SIMD_STATISTICS
#endif

#include <hwy/cache_control.h>

#include "engine/simd.h"
#include "engine/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opfit::engine::HWY_NAMESPACE {

// Moves `totals.unusual` past what it adds there.
template <bool kWhole>
HWY_INLINE void total_some_columns(const float* x, int64_t rows, int64_t width, int64_t first, ColumnTotals& totals) {
  const int64_t count = kWhole ? kLanes : width - first;
  const auto is_used = hn::FirstN(Tag(), HWY_MIN(count, kLanes));
  const auto beyond_usual = [&](V low, V high) HWY_ATTR {
    const auto found = hn::Or(low<all(totals.usual_low), high> all(totals.usual_high));
    return kWhole ? found : hn::And(found, is_used);
  };
  hwy::Prefetch(x - rows * width + first);  // the caller goes backwards, block by block
  V low = load(x + first, count);
  V high = low;
  V sum = low;
  V square = low * low;
  for (int64_t row = 1; row < rows; ++row) {
    const V value = load(x + row * width + first, count);
    hwy::Prefetch(x + (row - rows) * width + first);
    low = hn::Min(value, low);
    high = hn::Max(value, high);
    sum = sum + value;
    square = hn::MulAdd(value, value, square);
  }
  store(hn::Min(low, load(totals.lows + first, count)), totals.lows + first, count);
  store(hn::Max(high, load(totals.highs + first, count)), totals.highs + first, count);
  store(sum + load(totals.sums + first, count), totals.sums + first, count);
  store(square + load(totals.squares + first, count), totals.squares + first, count);

  if (hn::AllFalse(Tag(), beyond_usual(low, high))) return;
  for (int64_t row = 0; row < rows; ++row) {
    const V value = load(x + row * width + first, count);
    const auto is_unusual = beyond_usual(value, value);
    store(hn::Compress(value, is_unusual), totals.unusual);
    totals.unusual += hn::CountTrue(Tag(), is_unusual);
  }
}

inline int64_t total_columns(const float* x, int64_t rows, int64_t width, ColumnTotals totals) {
  if (rows == 0) return 0;
  const float* const start = totals.unusual;
  int64_t first = 0;
  for (; first + kLanes <= width; first += kLanes) total_some_columns<true>(x, rows, width, first, totals);
  if (first < width) total_some_columns<false>(x, rows, width, first, totals);
  return totals.unusual - start;
}

inline int64_t copy_within(const float* x, int64_t count, float low, float high, float* to) {
  int64_t copied = 0;
  for (int64_t i = 0; i < count; i += kLanes) {
    const V value = load(x + i, count - i);
    const auto is_kept = hn::AndNot(value == all(0), hn::And(value >= all(low), value <= all(high)));
    store(hn::Compress(value, is_kept), to + copied);
    copied += static_cast<int64_t>(hn::CountTrue(Tag(), is_kept));
  }
  return copied;
}

inline void add_multiple(const float* x, float factor, int64_t count, float* sums) {
  for (int64_t i = 0; i < count; i += kLanes) {
    store(load(sums + i, count - i) + all(factor) * load(x + i, count - i), sums + i, count - i);
  }
}

}  // namespace opfit::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
