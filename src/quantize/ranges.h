#pragma once

#include "quantize/statistics.h"

namespace opfit {

struct RealRange {
  float low = 0;  // the range always includes zero
  float high = 0;
};

// Whether a value stayed within bounds that a scale can cover. An attention mask of -3e38 does not.
bool is_quantizable(const Statistics& seen);

RealRange full_range(const Statistics& seen);

// The 8-bit range with the least squared error from rounding and clipping together. If the value's only user is an
// activation function, the error is measured on that function's result.
RealRange least_error_range(Value value, const Statistics& seen);

// 8 bits have a zero point; 16 bits are symmetric.
Encoding encoding_for(RealRange range, DType dtype);

}  // namespace opfit
