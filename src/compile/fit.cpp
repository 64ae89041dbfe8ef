#include "compile/fit.h"

#include <map>

#include "compile/avoid.h"
#include "compile/report.h"
#include "graph/blocked.h"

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
  if (partition.fits()) return fit;
  const std::vector<Node*> nodes = compiled.model.graph.nodes();
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (partition.on_target.at(i)) continue;
    for (const auto& source : nodes[i]->sources) fit.on_cpu.push_back(source->index);
  }
  return fit;
}

}  // namespace opfit
