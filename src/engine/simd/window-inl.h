// Depthwise convolution and pooling, vectorized across channels.
#if defined(OPFIT_ENGINE_SIMD_WINDOW) == defined(HWY_TARGET_TOGGLE)
#ifdef OPFIT_ENGINE_SIMD_WINDOW
#undef OPFIT_ENGINE_SIMD_WINDOW
#else
#define OPFIT_ENGINE_SIMD_WINDOW
#endif

#include "engine/simd.h"
#include "engine/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opfit::engine::HWY_NAMESPACE {

enum class Fold : uint8_t { weighted_sum, max, mean };

// Computes kPlaces neighbouring output positions, from the taps in [first_tap, end_tap) of each row.
template <Fold kFold, int kPlaces, class D>
HWY_INLINE void fold_places(D d, const WindowLine& line, int64_t place, int64_t first_tap, int64_t end_tap) {
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  const int64_t channels = line.channels;
  const int64_t place_step = line.sweep.stride * channels;
  const int64_t tap_step = line.sweep.dilation * channels;
  const int64_t origin = place * place_step - line.sweep.before * channels;
  const auto cells = static_cast<float>(HWY_MAX(std::ssize(line.rows) * (end_tap - first_tap), 1));
  float* const y = line.result + place * channels;
  for (int64_t next = 0; next < channels; next += kWidth) {
    const int64_t c = HWY_MIN(next, channels - kWidth);  // the last vector overlaps the one before
    auto start = hn::Set(d, kFold == Fold::max ? -std::numeric_limits<float>::infinity() : 0.0F);
    if (line.bias != nullptr) start = hn::LoadU(d, line.bias + c);
    hn::Vec<D> folded[kPlaces];
#pragma GCC unroll 8
    for (int p = 0; p < kPlaces; ++p) folded[p] = start;
    for (const WindowLine::Row& row : line.rows) {
      for (int64_t tap = first_tap; tap < end_tap; ++tap) {
        const float* from = row.cells + (origin + tap * tap_step + c);
        const auto w = kFold == Fold::weighted_sum ? hn::LoadU(d, row.weights + tap * channels + c) : start;
#pragma GCC unroll 8
        for (int p = 0; p < kPlaces; ++p) {
          const auto x = hn::LoadU(d, from + p * place_step);
          if constexpr (kFold == Fold::weighted_sum) folded[p] = hn::MulAdd(x, w, folded[p]);
          if constexpr (kFold == Fold::max) folded[p] = hn::Max(x, folded[p]);
          if constexpr (kFold == Fold::mean) folded[p] = folded[p] + x;
        }
      }
    }
#pragma GCC unroll 8
    for (int p = 0; p < kPlaces; ++p) {
      hn::StoreU(kFold == Fold::mean ? folded[p] / hn::Set(d, cells) : folded[p], d, y + p * channels + c);
    }
  }
}

// How many taps lie less than `distance` from the first.
HWY_INLINE int64_t taps_before(const Sweep& sweep, int64_t distance) {
  if (distance <= 0) return 0;
  return HWY_MIN(sweep.dilation == 1 ? distance : (distance - 1) / sweep.dilation + 1, sweep.kernel);
}

template <Fold kFold, class D>
HWY_INLINE void fold_line_with(D d, const WindowLine line) {
  constexpr int kAtOnce = 4;
  const Sweep& sweep = line.sweep;
  const int64_t reach = (sweep.kernel - 1) * sweep.dilation;
  for (int64_t place = 0; place < sweep.places;) {
    const int64_t start = place * sweep.stride - sweep.before;
    if (start >= 0 && place + kAtOnce <= sweep.places && start + (kAtOnce - 1) * sweep.stride + reach < sweep.size) {
      fold_places<kFold, kAtOnce>(d, line, place, 0, sweep.kernel);
      place += kAtOnce;
    } else {
      const int64_t first_tap = taps_before(sweep, -start);
      const int64_t end_tap = taps_before(sweep, sweep.size - start);
      fold_places<kFold, 1>(d, line, place++, first_tap, end_tap);
    }
  }
}

template <Fold kFold>
void fold_line(const WindowLine& line) {
  if (line.channels >= kLanes) return fold_line_with<kFold>(Tag(), line);
  fold_line_with<kFold>(hn::CappedTag<float, 1>(), line);
}

}  // namespace opfit::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
