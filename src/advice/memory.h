#pragma once

#include "advice/dry_run.h"

namespace opfit {

// Sentences on what else would help, where even `best` needs more memory than the limit.
Strings memory_advice(const Question& question, const DryRun& best);

}  // namespace opfit
