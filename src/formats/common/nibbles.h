#pragma once

#include "graph/tensor.h"

// Files hold 4-bit values two to a byte, the first in the low half.
namespace opfit {

inline bool is_four_bit(DType dtype) { return dtype == DType::int4 || dtype == DType::uint4; }

// Neither copies until its result is read.
Tensor packed_nibbles(const Tensor& tensor);
Tensor unpacked_nibbles(const Type& type, const Tensor& packed);

}  // namespace opfit
