#pragma once

#include "opfit/session.h"
#include "runtime/session.h"

namespace opfit {

// Loads the model of a Session, or of `run`. The result owns the runtime's process, if there is one.
std::unique_ptr<InferenceSession> open_session(const SessionOptions& options);

}  // namespace opfit
