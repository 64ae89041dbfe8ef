#include "advice/dry_run.h"

#include "advice/remedies.h"
#include "compile/avoid.h"
#include "compile/costs.h"
#include "compile/fit.h"

namespace opfit {

DryRun dry_run(const Question& question, const CompileOptions& options) {
  return dry_run(question, options, with_avoided_ops(question.target, options.avoid));
}

DryRun dry_run(const Question& question, const CompileOptions& options, const Profile& judge) {
  DryRun run{.options = options, .suggested = options};
  try {
    run.compiled = compile_best(copy_to_compile(question.source), question.target, options);
    run.partition = partition_of(judge, *run.compiled);
    if (options.memory_limit && run.partition.runs) {
      const Model& model = run.compiled->model;
      hold_to_memory_limit(run.partition, model.graph, costs_of(judge, model, run.partition), *options.memory_limit);
    }
  } catch (const Blocked& blocked) {
    run.refusal = blocked.what();
    const Evidence evidence{.source = fmt::format("opfit's conversion to {}", judge.format), .effect = Effect::fails};
    for (const Problem& problem : blocked.problems) run.partition.causes.push_back({problem, evidence});
  } catch (const RangeClash& clash) {
    run.refusal = with_way_out(clash, question, options);
  } catch (const Refusal& cause) {
    run.refusal = cause.what();
  }
  return run;
}

}  // namespace opfit
