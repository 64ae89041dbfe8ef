#include "api/avoid.h"

#include "api/dry_run.h"

namespace opfit {

// The op comes first, since a kernel that is wrong in one layer is likely to be wrong in the next.
void suggest_avoiding(BadLayer& bad, const ConvertOptions& options) {
  Strings names = {bad.layer.op, bad.layer.node};
  if (bad.cause == "fused") names.insert(names.end(), {bad.layers.front().op, bad.layers.front().node});
  for (const std::string& name : names) {
    ConvertOptions avoiding = options;
    avoiding.avoid.push_back(name);
    try {
      const DryRun run(avoiding, target_of(avoiding));
      if (!run.conversion || !run.standing.fits()) continue;
    } catch (const BadInput&) {  // a name that only the converted file has
      continue;
    }
    bad.avoid = command_for(avoiding);
    return;
  }
}

}  // namespace opfit
