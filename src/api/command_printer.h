#pragma once

#include "advice/dry_run.h"
#include "opfit/convert.h"

namespace opfit {

// Prints `flags`, changed wherever the options to print differ from `parsed`, which is what `flags` were parsed to.
// It knows the options that src/advice changes. A new tail is named after `output`, and has the format `source`.
CommandPrinter command_printer(const ConvertOptions& flags, const CompileOptions& parsed, const Path& output,
                               Dialect source);

// Adds to a command the flags that say how `flags` verify: on which data and runtimes, and with what tolerance.
Strings with_verify_flags(Strings command, const ConvertOptions& flags);

}  // namespace opfit
