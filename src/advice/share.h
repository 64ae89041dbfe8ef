#pragma once

#include "advice/dry_run.h"
#include "opfit/check.h"
#include "target/costs.h"

namespace opfit {

// How much of `model`, whose layers cost `workload`, the partition puts on the target.
Share share_of(const Profile& target, const Model& model, const Partition& partition, const Workload& workload,
               bool is_as_read = false);
std::optional<Share> share_of(const Profile& target, const DryRun& run);  // nothing if it was refused

}  // namespace opfit
