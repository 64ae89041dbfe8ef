#include "formats/tflite/lower/families.h"
#include "formats/tflite/tflite.h"

namespace opfit::tflite {

const std::vector<Spelling>& spellings() {
  using namespace spell;
  static const Spellings all = [] {
    Spellings list;
    for (const auto family :
         {unary_spellings, clip_spellings, binary_spellings, quantization_spellings, reduction_spellings,
          movement_spellings, slice_spellings, indexing_spellings, matmul_spellings, convolution_spellings,
          resize_spellings, detection_spellings, control_spellings, retyping_spellings, coarse_unary_spellings,
          coarse_reduction_spellings}) {
      for (const Spelling& one : family()) list.push_back(one);
    }
    return list;
  }();
  return all;
}

}  // namespace opfit::tflite
