#pragma once

#include "compile/compile.h"
#include "opfit/convert.h"
#include "target/partition.h"

// How a compiled model fares on a target.
namespace opfit {

// As for any model, and with the rewrites that were tried on each illegal layer. `target` should include the avoided
// ops: see with_avoided_ops().
Partition partition_of(const Profile& target, const Compiled& compiled);

// Nothing unless the options ask that the model fit. Throws Blocked if the target would not run it at all.
std::optional<TargetFit> require_fit(const Compiled& compiled, const Profile& target, const CompileOptions& options);

// Throws Blocked, with the layers at the peak, if `fit.costs` are over the memory limit.
void require_memory(const Compiled& compiled, const std::optional<TargetFit>& fit, const CompileOptions& options);

}  // namespace opfit
