#pragma once

#include "advice/plain_conversion.h"
#include "opfit/check.h"

namespace opfit {

// Judges the source on the target as it is, and after the best conversion that includes the options `asked`.
// `path` is the source's file, beside which a config may say how pictures are scaled. Leaves CheckResult::model empty.
// The target must have been added to `plain`.
CheckResult check_model(const Path& path, const Question& question, const CompileOptions& asked,
                        PlainConversion& plain);

}  // namespace opfit
