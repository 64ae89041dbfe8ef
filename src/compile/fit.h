#pragma once

#include "compile/compile.h"
#include "opfit/convert.h"
#include "target/partition.h"

// Which of a compiled model's layers run on a target, and whether that is enough.
namespace opfit {

// The partition of its model, with the rewrites that were tried on each illegal layer. `target` should include the
// avoided ops: see with_avoided_ops().
Partition partition_of(const Profile& target, const Compiled& compiled);

// Returns nothing without --target or --avoid. Throws Blocked if the target would not run it at all.
std::optional<TargetFit> require_fit(const Compiled& compiled, const Profile& target, const CompileOptions& options);

// Throws Blocked, with the layers at the peak, if `fit.costs` are over the memory limit.
void require_memory(const Compiled& compiled, const std::optional<TargetFit>& fit, const CompileOptions& options);

}  // namespace opfit
