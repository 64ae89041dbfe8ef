#pragma once

#include "graph/tensor.h"

// Files hold 4-bit values two to a byte, the first in the low half. Neither function copies until its result is read.
namespace opfit {

Tensor packed_nibbles(const Tensor& tensor);
Tensor unpacked_nibbles(const Type& type, const Tensor& packed);

}  // namespace opfit
