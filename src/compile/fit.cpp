#include "compile/fit.h"

#include <map>

#include "compile/avoid.h"
#include "compile/costs.h"
#include "compile/report.h"
#include "graph/model.h"
#include "support/byte_sizes.h"

namespace opfit {

Partition partition_of(const Profile& target, const Compiled& compiled) {
  Partition partition = partition_of(target, compiled.model);
  std::map<int, Strings> tried;
  for (const Problem& problem : compiled.legalized.rejected) tried.emplace(problem.layer.index, problem.tried);
  std::set<int> named;
  for (Cause& cause : partition.causes) {
    if (cause.problem.layer.index >= 0) cause.problem.tried = tried[cause.problem.layer.index];
    named.insert(cause.problem.layer.index);
  }
  // The profile cannot recognize a layer that is avoided by its name in the source, and has another name now.
  for (const Problem& problem : compiled.legalized.rejected) {
    if (problem.reason != kAvoided || named.contains(problem.layer.index)) continue;
    partition.causes.push_back({problem, {.source = "--avoid"}});
    partition.runs = partition.runs && target.fallback != Fallback::none;
  }
  return partition;
}

std::optional<TargetFit> require_fit(const Compiled& compiled, const Profile& given_target,
                                     const CompileOptions& options) {
  if (!options.must_fit()) return std::nullopt;
  const Profile target = with_avoided_ops(given_target, options.avoid);
  const Partition partition = partition_of(target, compiled);
  Problems causes;
  for (const Cause& cause : partition.causes) causes.push_back(cause.problem);
  if (!partition.runs)
    block_on(causes, fmt::format("{} cannot run on {}", options.model_name, target.name), compiled.source.layer_count);

  TargetFit fit{target.name, std::ssize(partition.on_target), partition.layers_off_target(), describe(causes)};
  fit.costs = costs_of(target, compiled.model, partition);
  if (partition.fits()) return fit;
  const std::vector<Node*> nodes = compiled.model.graph.nodes();
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (partition.on_target.at(i)) continue;
    for (const auto& source : nodes[i]->sources) fit.on_cpu.push_back(source->index);
  }
  return fit;
}

void require_memory(const Compiled& compiled, const std::optional<TargetFit>& fit, const CompileOptions& options) {
  if (!fit || !options.memory_limit) return;
  Partition partition{.runs = true};
  hold_to_memory_limit(partition, compiled.model.graph, fit->costs, *options.memory_limit);
  if (partition.runs) return;
  Problems problems;
  for (const Cause& cause : partition.causes) problems.push_back(cause.problem);
  throw Blocked(fmt::format("{} does not fit in {} on {}; `opfit check` with the same flags looks for a form that does",
                            options.model_name, memory_text(*options.memory_limit), fit->target),
                std::move(problems));
}

}  // namespace opfit
