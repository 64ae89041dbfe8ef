#pragma once

#include "verify/layers/model_on_runtime.h"

namespace opfit {

// Bisects the tensors among `points` that `bad` depends on, down to a bad one that depends on no other. `is_bad` gives
// nothing where it cannot tell.
Value earliest_bad(const GraphIndex& model, Value bad, const Values& points,
                   const std::function<std::optional<bool>(Value)>& is_bad);

struct NonFinite {
  bool is_nan = false;  // else infinite
  Value tensor;
};

// Where the NaN or Inf in the model's outputs comes from. A NaN that is made of an Inf gives both, the Inf first.
std::vector<NonFinite> trace_non_finite(const ModelOnRuntime& runnable);

}  // namespace opfit
