#pragma once

#include "graph/model.h"

namespace opfit {

// The model with `entry_points[entry_point - 1]` as its only graph. Entry point 0 is the model itself.
Model at_entry_point(Model model, size_t entry_point);

}  // namespace opfit
