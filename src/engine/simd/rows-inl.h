// Loops over one contiguous row.
#if defined(OPFIT_ENGINE_SIMD_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef OPFIT_ENGINE_SIMD_ROWS
#undef OPFIT_ENGINE_SIMD_ROWS
#else
#define OPFIT_ENGINE_SIMD_ROWS
#endif

#include <cmath>

#include "engine/simd.h"
#include "engine/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opfit::engine::HWY_NAMESPACE {

template <UnaryFn fn>
HWY_INLINE V apply_unary(V x, [[maybe_unused]] V alpha, [[maybe_unused]] V beta) {
  if constexpr (fn == UnaryFn::abs) return hn::Abs(x);
  if constexpr (fn == UnaryFn::neg) return hn::Neg(x);
  if constexpr (fn == UnaryFn::sqrt) return hn::Sqrt(x);
  if constexpr (fn == UnaryFn::rsqrt) return all(1) / hn::Sqrt(x);
  if constexpr (fn == UnaryFn::exp) return exp_of(x);
  if constexpr (fn == UnaryFn::tanh) return tanh_of(x);
  if constexpr (fn == UnaryFn::erf) return erf_of(x);
  if constexpr (fn == UnaryFn::sigmoid) return times_sigmoid(all(1), x);
  if constexpr (fn == UnaryFn::silu) return times_sigmoid(x, x);
  if constexpr (fn == UnaryFn::mish) return mish_of(x);
  if constexpr (fn == UnaryFn::gelu) return gelu_of(x);
  if constexpr (fn == UnaryFn::gelu_tanh) return times_sigmoid(x, x * polynomial(x * x, 1.59576912F, 0.0713548163F));
  if constexpr (fn == UnaryFn::hard_swish) return x * clipped(polynomial(x, 0.5F, 1.0F / 6), all(0), all(1));
  if constexpr (fn == UnaryFn::hard_sigmoid) return clipped(hn::MulAdd(alpha, x, beta), all(0), all(1));
  if constexpr (fn == UnaryFn::elu) return hn::IfThenElse(x < all(0), alpha * (exp_of(x) - all(1)), x);
  if constexpr (fn == UnaryFn::leaky_relu) return hn::IfThenElse(x < all(0), alpha * x, x);
}

template <UnaryFn fn>
void map_row(const Unary& op, const float* x, float* y, int64_t count) {
  const V alpha = all(op.alpha);
  const V beta = all(op.beta);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(apply_unary<fn>(load(x + i), alpha, beta), y + i);
  if (i < count) store(apply_unary<fn>(load(x + i, count - i), alpha, beta), y + i, count - i);
}

template <UnaryFn... kKnown>
Simd::Map map_among(UnaryFn fn) {
  Simd::Map found = nullptr;
  ((found = fn == kKnown ? map_row<kKnown> : found), ...);
  return found;
}

inline Simd::Map find_map(UnaryFn fn) {
  using enum UnaryFn;
  return map_among<abs, neg, sqrt, rsqrt, exp, tanh, erf, sigmoid, silu, mish, gelu, gelu_tanh, hard_swish,
                   hard_sigmoid, elu, leaky_relu>(fn);
}

template <BinaryFn fn>
HWY_INLINE V apply_binary(V a, V b) {
  if constexpr (fn == BinaryFn::add) return a + b;
  if constexpr (fn == BinaryFn::sub) return a - b;
  if constexpr (fn == BinaryFn::mul) return a * b;
  if constexpr (fn == BinaryFn::div) return a / b;
  if constexpr (fn == BinaryFn::min) return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b));
  if constexpr (fn == BinaryFn::max) return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b));
  if constexpr (fn == BinaryFn::squared_difference) return (a - b) * (a - b);
  if constexpr (fn == BinaryFn::prelu) return hn::IfThenElse(a < all(0), a * b, a);
}

// A broadcast value is read from a vector of copies, so that one loop serves all combinations of steps.
HWY_INLINE const float* first_vector(Stream stream, float* copies) {
  if (stream.step != 0) return stream.data;
  store(all(*stream.data), copies);
  return copies;
}

template <BinaryFn fn>
void zip_row(Stream left, Stream right, float* y, int64_t count) {
  float copies[2][kLanes];
  const float* a = first_vector(left, copies[0]);
  const float* b = first_vector(right, copies[1]);
  for (; count >= kLanes; count -= kLanes, a += left.step * kLanes, b += right.step * kLanes, y += kLanes) {
    store(apply_binary<fn>(load(a), load(b)), y);
  }
  if (count > 0) store(apply_binary<fn>(load(a, count), load(b, count)), y, count);
}

template <BinaryFn... kKnown>
Simd::Zip zip_among(BinaryFn fn) {
  Simd::Zip found = nullptr;
  ((found = fn == kKnown ? zip_row<kKnown> : found), ...);
  return found;
}

inline Simd::Zip find_zip(BinaryFn fn) {
  using enum BinaryFn;
  return zip_among<add, sub, mul, div, min, max, squared_difference, prelu>(fn);
}

inline void clip_row(const float* x, float* y, int64_t count, float low, float high) {
  for (int64_t i = 0; i < count; i += kLanes) {
    store(clipped(load(x + i, count - i), all(low), all(high)), y + i, count - i);
  }
}

// Long rows are summed in chunks, whose totals are added in double precision.
constexpr int64_t kStretch = 1024;

inline float sum_row(const float* x, int64_t count) {
  double total = 0;
  for (int64_t start = 0; start < count; start += kStretch) {
    V sums = all(0);
    for (int64_t i = start; i < HWY_MIN(start + kStretch, count); i += kLanes) sums = sums + load(x + i, count - i);
    total += total_of(sums);
  }
  return static_cast<float>(total);
}

inline void scale_row(float* y, int64_t count, float factor) { zip_row<BinaryFn::mul>({y, 1}, {&factor, 0}, y, count); }

inline void softmax_row(const float* x, float* y, int64_t count) {
  V top = all(x[0]);
  for (int64_t i = 0; i < count; i += kLanes) top = hn::Max(top, load(x + i, count - i, x[0]));
  top = hn::MaxOfLanes(Tag(), top);
  for (int64_t i = 0; i < count; i += kLanes) store(exp_of(load(x + i, count - i) - top), y + i, count - i);
  scale_row(y, count, 1 / sum_row(y, count));
}

inline void standardize_row(const float* x, float* y, int64_t count, float epsilon) {
  const float mean = sum_row(x, count) / static_cast<float>(count);
  double squares = 0;
  for (int64_t start = 0; start < count; start += kStretch) {
    V sums = all(0);
    for (int64_t i = start; i < HWY_MIN(start + kStretch, count); i += kLanes) {
      const V centred = load(x + i, count - i, mean) - all(mean);
      sums = hn::MulAdd(centred, centred, sums);
      store(centred, y + i, count - i);
    }
    squares += total_of(sums);
  }
  scale_row(y, count, static_cast<float>(1 / std::sqrt(squares / static_cast<double>(count) + epsilon)));
}

}  // namespace opfit::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
