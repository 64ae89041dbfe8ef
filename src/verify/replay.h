#pragma once

#include "verify/difference.h"
#include "verify/reference_calls.h"

namespace opfit {

// Runs the tested model on the recorded calls, and returns its outputs for each.
std::vector<Tensors> replay(const ReferenceCalls& calls, InferenceSession& session);

// The worst difference of each output, with the index of its call. `got` is what replay() gave.
std::vector<std::pair<Difference, size_t>> worst_differences(const ReferenceCalls& calls,
                                                             const std::vector<Tensors>& got, const IoMap& io_map,
                                                             const std::vector<OutputSpec>& outputs,
                                                             const Tolerance& tolerance);

}  // namespace opfit
