#pragma once

#include "opfit/run.h"
#include "verify/model_under_test.h"

namespace opfit {

// `run` with a prompt or an encoder. The result has no outputs yet.
RunResult generate_text(const RunOptions& options, const ModelUnderTest& model);

}  // namespace opfit
