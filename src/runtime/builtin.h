#pragma once

#include "runtime/registry.h"

// opfit's own engine as a runtime. `tuned` allows its fast kernels, and 0 threads means all cores.
namespace opfit {

std::unique_ptr<InferenceSession> load_builtin(const LoadRequest& request);

// Imports a model as read. Throws Blocked if a layer cannot be imported; `path` is for that message.
std::unique_ptr<InferenceSession> load_on_engine(Model model, const Path& path, bool tuned = true, int threads = 0);

// Runs an imported model. Its inputs after the first `own_inputs`, and as many of its last outputs, are hidden state.
std::unique_ptr<InferenceSession> engine_session(Model model, size_t own_inputs, bool tuned = true, int threads = 0);

}  // namespace opfit
