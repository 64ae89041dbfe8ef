// SVE's vectors cannot be kept in arrays, and SSSE3 would add build time for CPUs that are no longer sold.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "engine/simd/blocks-inl.h"
#include "engine/simd/product-inl.h"
#include "engine/simd/rows-inl.h"
#include "engine/simd/sparse-inl.h"
#include "engine/simd/statistics-inl.h"
#include "engine/simd/window-inl.h"
#include "engine/simd/winograd-inl.h"

namespace opfit::engine::HWY_NAMESPACE {

static_assert(kLanes <= kMostLanes);

const Simd* table() {
  static constexpr Simd kTable{
      .lanes = kLanes,
      .panel_width = kPanelWidth,
      .multiply = multiply_block,
      .dot_codes = dot_codes,
      .dequantize_codes = dequantize_codes,
      .mark_nonzeros = mark_nonzeros,
      .convolve_sparse = convolve_sparse_block,
      .depthwise = fold_line<Fold::weighted_sum>,
      .max_pool = fold_line<Fold::max>,
      .average_pool = fold_line<Fold::mean>,
      .winograd_input = winograd_input,
      .winograd_output = winograd_output,
      .total_columns = total_columns,
      .copy_within = copy_within,
      .add_multiple = add_multiple,
      .unary = find_map,
      .binary = find_zip,
      .clip = clip_row,
      .sum = sum_row,
      .softmax = softmax_row,
      .standardize = standardize_row,
  };
  return &kTable;
}

}  // namespace opfit::engine::HWY_NAMESPACE

#if HWY_ONCE
namespace opfit::engine {

HWY_EXPORT(table);

const Simd& simd() { return *HWY_DYNAMIC_DISPATCH(table)(); }

}  // namespace opfit::engine
#endif
