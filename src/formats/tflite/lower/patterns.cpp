#include <algorithm>

#include "formats/tflite/lower/families.h"
#include "formats/tflite/tflite.h"

namespace opfit::tflite {
namespace {

// Kernels and delegates fail on tensors without elements, and there is nothing to compute.
Outcome lower_empty_result(Lowering& b, const Node& n) {
  if (n.outputs.size() != 1) return Outcome::no_match();
  const Type& result = n.output().type();
  if (!result.is_static() || result.count() != 0) return Outcome::no_match();
  return b.constant(Tensor::uninitialized(result));
}

}  // namespace

const std::vector<LoweringPattern>& lowering_patterns() {
  using namespace patterns;
  static const LoweringPatterns all = [] {
    LoweringPatterns list;
    for (const auto family :
         {unary_patterns, clip_patterns, binary_patterns, quantization_patterns, reduction_patterns, movement_patterns,
          slice_patterns, indexing_patterns, matmul_patterns, block_patterns, convolution_patterns, resize_patterns,
          detection_patterns, empty_state_patterns, control_patterns, random_patterns, retyping_patterns,
          coarse_unary_patterns, coarse_reduction_patterns}) {
      for (const LoweringPattern& one : family()) list.push_back(one);
    }
    LoweringPatterns first;
    for (const LoweringPattern& one : list) {
      const auto is_for_same_op = [&](const LoweringPattern& other) { return other.op == one.op; };
      const bool is_new = std::none_of(first.begin(), first.end(), is_for_same_op);
      if (is_new && !one.op->traits.defines_symbols) first.push_back({one.op, lower_empty_result});
    }
    list.insert(list.begin(), first.begin(), first.end());
    return list;
  }();
  return all;
}

}  // namespace opfit::tflite
