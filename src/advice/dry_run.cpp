#include "advice/dry_run.h"

#include "advice/remedies.h"
#include "compile/avoid.h"
#include "compile/costs.h"
#include "compile/fit.h"

namespace opfit {

DryRun dry_run(const Question& question, const CompileOptions& options) {
  const Profile judge = with_avoided_ops(question.target, options.avoid);
  DryRun run = unjudged_dry_run(question, options);
  try {
    if (run.compiled) run.partition = partition_within(options.memory_limit, judge, *run.compiled);
  } catch (const Refusal& cause) {
    run.refusal = cause.what();
  }
  return run;
}

Partition partition_within(std::optional<int64_t> memory_limit, const Profile& target, const Compiled& compiled) {
  Partition partition = partition_of(target, compiled);
  if (memory_limit && partition.runs)
    hold_to_memory_limit(partition, compiled.model.graph, costs_of(target, compiled.model, partition), *memory_limit);
  return partition;
}

DryRun unjudged_dry_run(const Question& question, const CompileOptions& options) {
  DryRun run{.options = options, .suggested = options};
  CompileOptions watched = options;
  watched.missed = &run.missed;
  try {
    run.compiled = compile_best(copy_to_compile(question.source), question.target, watched);
  } catch (const Blocked& blocked) {
    run.refusal = blocked.what();
    const Evidence evidence{.source = fmt::format("opfit's conversion to {}", question.target.format),
                            .effect = Effect::fails};
    for (const Problem& problem : blocked.problems) run.partition.causes.push_back({problem, evidence});
  } catch (const RangeClash& clash) {
    run.refusal = with_way_out(clash, question, options);
  } catch (const Refusal& cause) {
    run.refusal = cause.what();
  }
  return run;
}

}  // namespace opfit
