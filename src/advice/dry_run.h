#pragma once

#include "compile/compile.h"
#include "target/partition.h"

// Compilations whose results are only judged, and never written.
namespace opfit {

// The words of the `opfit convert` command that would compile the model with these options.
using CommandPrinter = std::function<Strings(const CompileOptions&)>;

// The model and the target for which advice is wanted.
struct Question {
  const Model& source;  // as read; each dry run compiles a copy
  const Profile& target;
  CommandPrinter command_for;
};

struct DryRun {
  CompileOptions options;
  CompileOptions suggested;          // `options` without those that had no effect
  std::optional<Compiled> compiled;  // unset if it was refused
  std::string refusal;
  Partition partition;
  MissedOptions missed;
};

// A refusal is returned, and not thrown. Throws BadInput if the options do not suit the model.
DryRun dry_run(const Question& question, const CompileOptions& options);

// The two halves of a dry run. The first leaves the partition empty, unless it was refused.
DryRun unjudged_dry_run(const Question& question, const CompileOptions& options);
Partition partition_within(std::optional<int64_t> memory_limit, const Profile& target, const Compiled& compiled);

}  // namespace opfit
