#pragma once

#include "ops/builder.h"

namespace opfit {

// NumPy's einsum, as transposes, sums and matrix products, taken from left to right.
Value einsum(Builder& b, std::string equation, const Values& operands);

}  // namespace opfit
