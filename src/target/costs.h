#pragma once

#include "graph/model.h"

namespace opfit {

// The multiply-adds of the convolutions and matrix products in each layer of a model as read, or lowered to `format`,
// in the main graph's order. A dynamic size counts as 1, and a layer that cannot be imported as nothing.
std::vector<double> multiply_adds(const Model& model, Dialect format);

}  // namespace opfit
