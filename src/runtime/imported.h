#pragma once

#include "graph/blocked.h"
#include "runtime/runner.h"

namespace opfit {

// The model with `siblings[entry_point - 1]` as its only graph. Entry point 0 is the model itself.
Model at_entry_point(Model model, size_t entry_point);

// Imports a model as read, all of it, for the built-in engine.
std::unique_ptr<Runner> load_on_engine(Model model, const Path& path, bool tuned = true, int threads = 0);

}  // namespace opfit
