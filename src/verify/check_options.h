#pragma once

#include "graph/dialect.h"
#include "opfit/compare.h"

namespace opfit {

// Throws BadInput for options that make no sense for models of these formats. Call it before any work is done.
void check_options(const VerifyOptions& options, Dialect reference, Dialect tested);

}  // namespace opfit
