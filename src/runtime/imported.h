#pragma once

#include "runtime/runner.h"

namespace opfit {

// Throws Blocked, as "FAILURE: 2 of 212 layers are blocked", unless there are no problems.
void block_on(Problems problems, std::string_view failure, size_t layer_count);

// The model with `siblings[entry_point - 1]` as its only graph. Entry point 0 is the model itself.
Model at_entry_point(Model model, size_t entry_point);

// Imports a model as read, all of it, for the built-in engine.
std::unique_ptr<Runner> load_on_engine(Model model, const Path& path, bool tuned = true, int threads = 0);

}  // namespace opfit
