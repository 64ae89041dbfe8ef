#pragma once

#include "advice/dry_run.h"
#include "opfit/check.h"

namespace opfit {

// Judges the source on the target as it is, and after the best conversion that includes the options `asked`.
// `path` is the source's file, beside which a config may say how pictures are scaled. Leaves CheckResult::model empty.
CheckResult check_model(const Path& path, const Question& question, const CompileOptions& asked);

}  // namespace opfit
