#pragma once

#include "opfit/session.h"
#include "runtime/registry.h"

namespace opfit {

Runtime checked_runtime(const SessionOptions& options);  // BadInput if the other options do not suit it

// Loads the model of a Session, or of `run`. The result owns the runtime's process, if there is one.
std::unique_ptr<InferenceSession> open_session(const SessionOptions& options);

}  // namespace opfit
