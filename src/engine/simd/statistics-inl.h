// The loops that calibration runs over every value that it sees.
#if defined(OPFIT_ENGINE_SIMD_STATISTICS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPFIT_ENGINE_SIMD_STATISTICS
#undef OPFIT_ENGINE_SIMD_STATISTICS
#else
#define OPFIT_ENGINE_SIMD_STATISTICS
#endif

#include "engine/simd.h"
#include "engine/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opfit::engine::HWY_NAMESPACE {

template <bool kWhole>
HWY_INLINE void total_some_columns(const float* x, int64_t rows, int64_t width, int64_t first,
                                   const ColumnTotals& totals) {
  const int64_t count = kWhole ? kLanes : width - first;
  V low = load(totals.lows + first, count);
  V high = load(totals.highs + first, count);
  V sum = load(totals.sums + first, count);
  V square = load(totals.squares + first, count);
  for (int64_t row = 0; row < rows; ++row) {
    const V value = load(x + row * width + first, count);
    low = hn::Min(value, low);
    high = hn::Max(value, high);
    sum = sum + value;
    square = hn::MulAdd(value, value, square);
  }
  store(low, totals.lows + first, count);
  store(high, totals.highs + first, count);
  store(sum, totals.sums + first, count);
  store(square, totals.squares + first, count);
}

inline void total_columns(const float* x, int64_t rows, int64_t width, ColumnTotals totals) {
  int64_t first = 0;
  for (; first + kLanes <= width; first += kLanes) total_some_columns<true>(x, rows, width, first, totals);
  if (first < width) total_some_columns<false>(x, rows, width, first, totals);
}

inline int64_t copy_outside(const float* x, int64_t count, float low, float high, float* found) {
  float* next = found;
  for (int64_t i = 0; i < count; i += kLanes) {
    const V values = load(x + i, count - i, low);
    const auto is_outside = hn::Or(values<all(low), values> all(high));
    store(hn::Compress(values, is_outside), next);
    next += hn::CountTrue(Tag(), is_outside);
  }
  return next - found;
}

inline void add_multiple(const float* x, float factor, int64_t count, float* sums) {
  for (int64_t i = 0; i < count; i += kLanes) {
    store(load(sums + i, count - i) + all(factor) * load(x + i, count - i), sums + i, count - i);
  }
}

}  // namespace opfit::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
