#pragma once

#include "advice/dry_run.h"
#include "opfit/convert.h"

namespace opfit {

// Prints `flags`, changed wherever the options to print differ from `parsed`, which is what `flags` were parsed to.
// It knows the options that src/advice changes. A new tail is named after `output`, and has the format `source`.
CommandPrinter command_printer(const ConvertOptions& flags, const CompileOptions& parsed, const Path& output,
                               Dialect source);

}  // namespace opfit
