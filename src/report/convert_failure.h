#pragma once

#include "opfit/convert.h"

namespace opfit {

// The error message for a conversion that failed verification and so wrote nothing, with what to try next.
std::string failure_text(const ConvertOptions& options, const ConvertResult& result);

}  // namespace opfit
