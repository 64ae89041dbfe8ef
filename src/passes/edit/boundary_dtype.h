#pragma once

#include "graph/model.h"

namespace opfit {

// As set_boundary_dtype, but it is no error if every port stays float, and a port keeps a wider or narrower type
// of integers.
void prefer_boundary_dtype(Model& model, DType dtype);

}  // namespace opfit
