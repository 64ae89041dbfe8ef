#pragma once

#include "runtime/session.h"

namespace opfit {

using Progress = std::function<void(const std::string& stage, size_t done, size_t total)>;

// Tells `progress`, if it is set, of each call before it is made. The total grows if `expected_calls` was too low, and
// is reached when the session is destroyed.
std::unique_ptr<InferenceSession> with_progress(std::unique_ptr<InferenceSession> session, Progress progress,
                                                std::string stage, size_t expected_calls);

}  // namespace opfit
