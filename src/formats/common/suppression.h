#pragma once

#include "ops/builder.h"

namespace opfit {

// Boxes are [..., 4], as two corners.
Value corners_of(Builder& b, Value centres, Value sizes);

// The op's rows. The limit for each class and both thresholds may be known only at run time. A null score threshold
// lets every score pass.
Value suppress(Builder& b, Value boxes, Value scores, Dim most, Value overlap, Value threshold);

// The same for TFLite and OpenVINO, which also drop a box whose overlap equals the threshold.
Value suppress_inclusively(Builder& b, Value boxes, Value scores, Dim most, Value overlap, Value threshold);

// The float32 scalar to give those two, so that they drop what this node does.
Value inclusive_overlap(Builder& b, const NonMaxSuppression& op, const Node& n);

}  // namespace opfit
