#pragma once

#include "legalize/rewrite.h"

// The rewrites, by family. Within a family, the one with the cheaper result comes first.
namespace opfit {

using Rewrites = std::vector<Rewrite>;

Rewrites activation_rewrites();
Rewrites approximate_rewrites();
Rewrites axis_rewrites();
Rewrites convolution_rewrites();
Rewrites elementwise_rewrites();
Rewrites fill_rewrites();
Rewrites halving_rewrites();
Rewrites indexing_rewrites();
Rewrites dtype_rewrites();
Rewrites layout_rewrites();
Rewrites loop_rewrites();
Rewrites movement_rewrites();
Rewrites narrowing_rewrites();
Rewrites pool_rewrites();
Rewrites product_rewrites();
Rewrites ramp_rewrites();
Rewrites reduction_rewrites();
Rewrites regrouping_rewrites();
Rewrites reshaping_rewrites();
Rewrites resize_rewrites();
Rewrites sampling_rewrites();
Rewrites selection_rewrites();
Rewrites sparse_rewrites();
Rewrites stand_in_rewrites();
Rewrites stem_rewrites();
Rewrites upsampling_rewrites();
Rewrites window_rewrites();

}  // namespace opfit
