#pragma once

#include "verify/difference.h"
#include "verify/trials.h"

namespace opfit {

// The changed model's outputs in each trial, as it gives them.
std::vector<Tensors> replay(const Trials& trials, Runner& runner);

// The worst difference of each output, with its trial's place. `got` is what replay() gave.
std::vector<std::pair<Difference, size_t>> worst_differences(const Trials& trials, const std::vector<Tensors>& got,
                                                             const Bridge& bridge,
                                                             const std::vector<OutputSpec>& outputs,
                                                             const Tolerance& tolerance);

}  // namespace opfit
