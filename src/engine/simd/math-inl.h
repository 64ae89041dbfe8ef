// SIMD vector types and math. Like each header in this folder, Highway includes it once for each instruction set.
#if defined(OPFIT_ENGINE_SIMD_MATH) == defined(HWY_TARGET_TOGGLE)
#ifdef OPFIT_ENGINE_SIMD_MATH
#undef OPFIT_ENGINE_SIMD_MATH
#else
#define OPFIT_ENGINE_SIMD_MATH
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opfit::engine::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using V = hn::Vec<Tag>;
constexpr int64_t kLanes = hn::MaxLanes(Tag());

HWY_INLINE V all(float value) { return hn::Set(Tag(), value); }
HWY_INLINE V load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(V v, float* to) { hn::StoreU(v, Tag(), to); }
HWY_INLINE float total_of(V v) { return hn::GetLane(hn::SumOfLanes(Tag(), v)); }

// These two touch no memory beyond `count` elements.
HWY_INLINE V load(const float* from, int64_t count, float filling = 0) {
  if (HWY_LIKELY(count >= kLanes)) return load(from);
#if HWY_TARGET <= HWY_AVX3
  const auto used = hn::FirstN(Tag(), HWY_MAX(count, 0));
  return hn::IfThenElse(used, hn::MaskedLoad(used, Tag(), from), all(filling));
#else
  float lanes[kLanes];
  for (int64_t i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i] : filling;
  return load(lanes);
#endif
}

HWY_INLINE void store(V v, float* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return store(v, to);
#if HWY_TARGET <= HWY_AVX3
  hn::BlendedStore(v, hn::FirstN(Tag(), HWY_MAX(count, 0)), Tag(), to);
#else
  float lanes[kLanes];
  store(v, lanes);
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < count) to[i] = lanes[i];
  }
#endif
}

// Unlike Min and Max, these keep a NaN in x on every CPU.
HWY_INLINE V at_least(V x, V low) { return hn::IfThenElse(x < low, low, x); }
HWY_INLINE V at_most(V x, V high) { return hn::IfThenElse(x > high, high, x); }
HWY_INLINE V clipped(V x, V low, V high) { return at_most(at_least(x, low), high); }

// Coefficients from the constant term upwards.
template <class... Rest>
HWY_INLINE V polynomial(V x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return all(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, all(first));
  }
}

// Computes e^x as 2^n * e^r, with |r| <= ln(2) / 2. Results below 3e-38 are 0, since subnormal numbers are slow.
HWY_INLINE V exp_of(V x) {
  const auto underflows = x < all(-86.5F);
  x = at_most(hn::IfThenZeroElse(underflows, x), all(89.0F));
  // Adding this rounds to an integer, and leaves the exponent field of 2^(n - 1) in the lowest bits.
  const V rounder = all(0x1.8p23F + 126);
  const V shifted = hn::MulAdd(x, all(1.44269504F), rounder);
  const V n = shifted - rounder;
  const V r = hn::MulAdd(n, all(-1.42860677e-6F), hn::MulAdd(n, all(-0x1.62E4p-1F), x));
  const V half_power = hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), shifted)));
  const V doubled = polynomial(r, 2.0F, 2.0F, 1.0F, 1.0F / 3, 1.0F / 12, 1.0F / 60, 1.0F / 360);
  return hn::IfThenZeroElse(underflows, doubled * half_power);
}

HWY_INLINE V times_sigmoid(V factor, V x) { return factor / (all(1) + exp_of(hn::Neg(x))); }

HWY_INLINE V tanh_of(V x) {
  const V size = hn::Abs(x);
  const V near_zero = x * polynomial(x * x, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
  const V elsewhere = hn::CopySign(all(1) - all(2) / (exp_of(size + size) + all(1)), x);
  return hn::IfThenElse(size < all(0.3F), near_zero, elsewhere);
}

// For x >= 0, within 1.5e-7: Abramowitz and Stegun, 7.1.26.
HWY_INLINE V erfc_of(V x) {
  const V t = all(1) / hn::MulAdd(x, all(0.3275911F), all(1));
  return t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F) *
         exp_of(hn::Neg(x * x));
}

HWY_INLINE V erf_of(V x) {
  const V size = hn::Abs(x);
  const V series = polynomial(x * x, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
  return hn::IfThenElse(size < all(0.5F), x * all(1.12837917F) * series, hn::CopySign(all(1) - erfc_of(size), x));
}

HWY_INLINE V gelu_of(V x) {
  const V tail = all(0.5F) * erfc_of(hn::Abs(x) * all(0.707106781F));
  return x * hn::IfThenElse(x < all(0), tail, all(1) - tail);
}

// tanh(log(1 + e)) is n / (n + 2), with n = e * (e + 2).
HWY_INLINE V mish_of(V x) {
  const V e = exp_of(at_most(x, all(20)));
  const V n = e * (e + all(2));
  return x * (n / (n + all(2)));
}

}  // namespace opfit::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
