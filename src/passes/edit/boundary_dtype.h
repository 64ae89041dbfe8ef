#pragma once

#include "graph/model.h"

namespace opfit {

// As set_boundary_dtype, but it is no error if every port stays float.
void prefer_boundary_dtype(Model& model, DType dtype);

}  // namespace opfit
