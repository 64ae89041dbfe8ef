#include "ops/detection.h"

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {

using namespace rules;

const OpInfo NonMaxSuppression::info =
    define<NonMaxSuppression>({.name = "NonMaxSuppression", .min_inputs = 2, .max_inputs = 3, .defines_symbols = true});
const OpInfo RoiAlign::info = define<RoiAlign>({.name = "RoiAlign", .min_inputs = 3, .max_inputs = 3});

Type NonMaxSuppression::infer(const Types& in) const {
  for (const Type& input : in) require_float(input);
  const Type& scores = in[1];
  require_rank(scores, 3, "the score tensor");
  require_shape(in[0], {scores.shape[0], scores.shape[2], 4}, "the box tensor");
  if (in.size() > 2) require_rank(in[2], 0, "the overlap threshold");  // it takes the place of `iou_threshold`
  return {DType::int64, {count, 3}};
}

Type RoiAlign::infer(const Types& in) const {
  const Type& x = in[0];
  require_float(x);
  require_float(in[1]);
  require_index(in[2].dtype);
  require_rank(x, 4, "the input");
  require_rank(in[2], 1, "the list of batch indices");
  require_shape(in[1], {in[2].shape[0], 4}, "the box tensor");
  require(x.shape[2] != 0 && x.shape[3] != 0, "the empty {} cannot be sampled", x);
  require(height > 0 && width > 0, "the output size is {}x{}, but must be positive", height, width);
  require(sampling_ratio >= 0, "the sampling ratio is {}, but must not be negative", sampling_ratio);
  return {x.dtype, {unify(in[1].shape[0], in[2].shape[0]), x.shape[1], height, width}};
}

}  // namespace opfit
