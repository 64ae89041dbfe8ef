// The transforms of Winograd's convolution F(4x4, 3x3), vectorized across channels.
#if defined(OPFIT_ENGINE_SIMD_WINOGRAD) == defined(HWY_TARGET_TOGGLE)
#ifdef OPFIT_ENGINE_SIMD_WINOGRAD
#undef OPFIT_ENGINE_SIMD_WINOGRAD
#else
#define OPFIT_ENGINE_SIMD_WINOGRAD
#endif

#include "engine/simd.h"
#include "engine/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opfit::engine::HWY_NAMESPACE {

HWY_INLINE void transform_cells(const V (&d)[6], V (&to)[6]) {
  const V even = hn::NegMulAdd(all(4), d[2], d[4]);
  const V odd = hn::NegMulAdd(all(4), d[1], d[3]);
  const V far_even = d[4] - d[2];
  const V far_odd = d[3] - d[1];
  to[0] = hn::MulAdd(all(4), d[0] - d[2], far_even);
  to[1] = even + odd;
  to[2] = even - odd;
  to[3] = hn::MulAdd(all(2), far_odd, far_even);
  to[4] = hn::NegMulAdd(all(2), far_odd, far_even);
  to[5] = hn::NegMulAdd(all(4), far_odd, d[5] - d[3]);
}

HWY_INLINE void transform_products(const V (&m)[6], V (&to)[4]) {
  const V sum = m[1] + m[2];
  const V difference = m[1] - m[2];
  const V far_sum = m[3] + m[4];
  const V far_difference = m[3] - m[4];
  to[0] = m[0] + sum + far_sum;
  to[1] = hn::MulAdd(all(2), far_difference, difference);
  to[2] = hn::MulAdd(all(4), far_sum, sum);
  to[3] = hn::MulAdd(all(8), far_difference, difference) + m[5];
}

inline void winograd_input(const float* const* cells, int64_t channels, float* planes, int64_t plane_pitch) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t c = HWY_MIN(next, channels - kLanes);  // the last vector overlaps the one before
    V lines[6][6], given[6], made[6];
    for (int row = 0; row < 6; ++row) {
#pragma GCC unroll 6
      for (int i = 0; i < 6; ++i) given[i] = load(cells[6 * row + i] + c);
      transform_cells(given, lines[row]);
    }
    for (int column = 0; column < 6; ++column) {
#pragma GCC unroll 6
      for (int i = 0; i < 6; ++i) given[i] = lines[i][column];
      transform_cells(given, made);
#pragma GCC unroll 6
      for (int i = 0; i < 6; ++i) store(made[i], planes + (6 * i + column) * plane_pitch + c);
    }
  }
}

inline void winograd_output(const WinogradTile& given_tile) {
  const WinogradTile tile = given_tile;
  const Epilogue& epilogue = tile.epilogue;
  for (int64_t next = 0; next < tile.channels; next += kLanes) {
    const int64_t c = HWY_MIN(next, tile.channels - kLanes);
    V lines[6][4], given[6], made[4];
    for (int column = 0; column < 6; ++column) {
#pragma GCC unroll 6
      for (int i = 0; i < 6; ++i) given[i] = load(tile.planes + (6 * i + column) * tile.plane_pitch + c);
      transform_products(given, lines[column]);
    }
    const V bias = epilogue.bias != nullptr ? load(epilogue.bias + c) : all(0);
    for (int64_t row = 0; row < tile.rows; ++row) {
#pragma GCC unroll 6
      for (int i = 0; i < 6; ++i) given[i] = lines[i][row];
      transform_products(given, made);
      for (int64_t column = 0; column < tile.columns; ++column) {
        const int64_t offset = row * tile.line_pitch + column * tile.channels + c;
        V y = made[column] + bias;
        if (epilogue.residual != nullptr) y = y + load(epilogue.residual + offset);
        store(clipped(y, all(epilogue.low), all(epilogue.high)), tile.result + offset);
      }
    }
  }
}

}  // namespace opfit::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
