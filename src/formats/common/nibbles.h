#pragma once

#include "graph/tensor.h"

// Files pack two 4-bit values into a byte, the first in the low nibble.
namespace opfit {

inline bool is_four_bit(DType dtype) { return dtype == DType::int4 || dtype == DType::uint4; }

// Both are lazy: nothing is copied until the result is read.
Tensor packed_nibbles(const Tensor& tensor);
Tensor unpacked_nibbles(const Type& type, const Tensor& packed);

}  // namespace opfit
