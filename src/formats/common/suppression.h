#pragma once

#include "ops/builder.h"

namespace opfit {

// Converts boxes from centres and sizes to two corners, of shape [..., 4].
Value corners_of(Builder& b, Value centres, Value sizes);

// Non-max suppression. Returns the rows (batch, class, box) of the core op. `most` is the limit for each class,
// `overlap` the IoU threshold and `threshold` the score threshold; each may be known only at run time. A null
// `threshold` lets every score pass.
Value suppress(Builder& b, Value boxes, Value scores, Dim most, Value overlap, Value threshold);

// The same with the rule of TFLite and OpenVINO, which also suppress a box whose IoU equals the threshold.
Value suppress_inclusively(Builder& b, Value boxes, Value scores, Dim most, Value overlap, Value threshold);

// For lowering to TFLite or OpenVINO: the float32 IoU threshold at which they suppress the same boxes as this node.
Value inclusive_overlap(Builder& b, const NonMaxSuppression& op, const Node& n);

}  // namespace opfit
