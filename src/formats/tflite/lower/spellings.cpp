#include <algorithm>

#include "formats/tflite/lower/empty_state.h"
#include "formats/tflite/lower/families.h"
#include "formats/tflite/lower/random.h"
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

const std::vector<Spelling>& spellings() {
  using namespace spell;
  static const Spellings all = [] {
    Spellings list;
    for (const auto family :
         {unary_spellings, clip_spellings, binary_spellings, quantization_spellings, reduction_spellings,
          movement_spellings, slice_spellings, indexing_spellings, matmul_spellings, convolution_spellings,
          resize_spellings, detection_spellings, empty_state_spellings, control_spellings, random_spellings,
          retyping_spellings, coarse_unary_spellings, coarse_reduction_spellings}) {
      for (const Spelling& one : family()) list.push_back(one);
    }
    Spellings first;
    for (const Spelling& one : list) {
      const auto is_for_same_op = [&](const Spelling& other) { return other.op == one.op; };
      const bool is_new = std::none_of(first.begin(), first.end(), is_for_same_op);
      if (is_new && !one.op->traits.defines_symbols) first.push_back({one.op, lower_empty_result});
    }
    list.insert(list.begin(), first.begin(), first.end());
    return list;
  }();
  return all;
}

}  // namespace opfit::tflite
