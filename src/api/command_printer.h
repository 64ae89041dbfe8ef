#pragma once

#include "advice/dry_run.h"
#include "opfit/convert.h"

namespace opfit {

// Returns a function that turns options back into a command. `flags` are the user's, and `parsed` is what they were
// parsed to. A flag keeps the user's spelling unless its option differs from `parsed`. Only the options that src/advice
// changes are compared. A new tail is named after `output`, and has the format `source`.
CommandPrinter command_printer(const ConvertOptions& flags, const CompileOptions& parsed, const Path& output,
                               Dialect source);

// Adds to a command the flags that say how `flags` verify: on which data and runtimes, and with what tolerance.
Strings with_verify_flags(Strings command, const ConvertOptions& flags);

}  // namespace opfit
