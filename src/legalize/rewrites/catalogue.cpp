#include "legalize/rewrites/catalogue.h"

namespace opfit {
namespace {

Rewrites for_targets(Rewrites family) {
  for (Rewrite& rewrite : family) rewrite.is_for_targets = true;
  return family;
}

}  // namespace

const std::vector<Rewrite>& all_rewrites() {
  static const Rewrites rewrites = [] {
    Rewrites all;
    // Rewrites that only reformulate an op come before those that decompose it, and those that change its dtype are the
    // last of the exact ones. Approximate ones follow, so that allowing them never displaces an exact one.
    for (const Rewrites& family : {
             for_targets(reshaping_rewrites()),
             layout_rewrites(),
             for_targets(stem_rewrites()),
             axis_rewrites(),
             for_targets(upsampling_rewrites()),
             convolution_rewrites(),
             for_targets(product_rewrites()),
             for_targets(window_rewrites()),
             pool_rewrites(),
             resize_rewrites(),
             sampling_rewrites(),
             sparse_rewrites(),
             for_targets(activation_rewrites()),
             for_targets(stand_in_rewrites()),
             elementwise_rewrites(),
             reduction_rewrites(),
             indexing_rewrites(),
             movement_rewrites(),
             for_targets(regrouping_rewrites()),
             for_targets(selection_rewrites()),
             for_targets(fill_rewrites()),
             loop_rewrites(),
             for_targets(halving_rewrites()),
             for_targets(ramp_rewrites()),
             dtype_rewrites(),
             narrowing_rewrites(),
             for_targets(approximate_rewrites()),
         }) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return rewrites;
}

}  // namespace opfit
