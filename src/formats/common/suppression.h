#pragma once

#include "ops/builder.h"

namespace opfit {

// Boxes are [..., 4], as two corners.
Value corners_of(Builder& b, Value centres, Value sizes);

// The op's rows, with a limit for each class and a score threshold that may both be known only at run time.
// A null threshold lets every score pass.
Value suppress(Builder& b, Value boxes, Value scores, Dim most, float overlap, Value threshold);

}  // namespace opfit
