#pragma once

#include "verify/trials.h"

namespace opfit {

// Runs the changed model through the trials, and gives the worst difference of each output, with its trial's place.
std::vector<std::pair<Difference, size_t>> worst_differences(const Trials& trials, Runner& runner, const Bridge& bridge,
                                                             const std::vector<OutputSpec>& outputs,
                                                             const Tolerance& tolerance);

}  // namespace opfit
