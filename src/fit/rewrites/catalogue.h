#pragma once

#include "fit/rewrite.h"

// The rewrites, by family. Within one, the cheaper result comes first.
namespace opfit {

using Rewrites = std::vector<Rewrite>;

Rewrites axis_rewrites();
Rewrites convolution_rewrites();
Rewrites elementwise_rewrites();
Rewrites indexing_rewrites();
Rewrites kind_rewrites();
Rewrites layout_rewrites();
Rewrites loop_rewrites();
Rewrites movement_rewrites();
Rewrites pool_rewrites();
Rewrites reduction_rewrites();
Rewrites resize_rewrites();
Rewrites sampling_rewrites();
Rewrites sparse_rewrites();

}  // namespace opfit
