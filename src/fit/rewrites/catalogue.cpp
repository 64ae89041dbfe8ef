#include "fit/rewrites/catalogue.h"

namespace opfit {

const std::vector<Rewrite>& all_rewrites() {
  static const Rewrites rewrites = [] {
    Rewrites all;
    // Those that only restate an op come before those that take it apart, and leaving its kind comes last.
    for (const auto family : {
             layout_rewrites,
             axis_rewrites,
             convolution_rewrites,
             pool_rewrites,
             resize_rewrites,
             sampling_rewrites,
             sparse_rewrites,
             elementwise_rewrites,
             reduction_rewrites,
             indexing_rewrites,
             movement_rewrites,
             loop_rewrites,
             kind_rewrites,
         }) {
      for (const Rewrite& rewrite : family()) all.push_back(rewrite);
    }
    return all;
  }();
  return rewrites;
}

}  // namespace opfit
