#pragma once

#include "graph/model.h"

namespace opfit {

// A file need not give the types of the values between its layers, and a limit on an unknown size always holds.
// This gives a copy of a model as read whose main graph has the types that importing finds; nothing if none is missing.
std::optional<Model> with_inferred_types(const Model& model);

}  // namespace opfit
