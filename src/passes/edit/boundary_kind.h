#pragma once

#include "graph/model.h"

namespace opfit {

// As set_boundary_kind, but it is no error if every port stays float.
void prefer_boundary_kind(Model& model, Kind kind);

}  // namespace opfit
