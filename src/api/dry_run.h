#pragma once

#include <set>

#include "api/conversion.h"

// Conversions that stop before anything is written, and how their results would lie on a target.
namespace opfit {

struct Cause {
  Problem problem;
  Evidence evidence;  // of its gravest finding
};

// Layers are named as in the file that the user gave.
struct Partition {
  bool runs = false;
  std::vector<bool> on_target;  // for each layer of the graph that was placed; empty if there is no such graph
  std::vector<Cause> causes;
  Problems downstream;

  bool fits() const { return runs && causes.empty(); }
  int64_t layers_off_target() const;
  bool is_better_than(const Partition& other) const;
};

Partition partition_of(const Profile& target, const Model& model);

Partition result_partition(const Conversion& conversion, const Profile& target);  // with the rewrites that were tried

struct DryRun {
  DryRun(ConvertOptions given, const Profile& target);

  const ConvertOptions options;
  ConvertOptions suggested = options;      // without those that had no effect
  std::unique_ptr<Conversion> conversion;  // null if it was refused
  std::string refusal;
  Partition partition;
};

// The best conversion that was found, with as few further options as give that result.
struct Advice {
  std::unique_ptr<DryRun> whole;
  std::unique_ptr<DryRun> cut;  // one that fits, where `whole` does not and a tail can be cut off
  std::set<int> tail;
};

Advice advise(const ConvertOptions& asked, const Profile& target, const Model& as_read);

Strings command_for(const ConvertOptions& options);

}  // namespace opfit
