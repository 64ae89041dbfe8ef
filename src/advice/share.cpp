#include "advice/share.h"

#include "compile/costs.h"

namespace opfit {

Share share_of(const Profile& target, const Model& model, const Partition& partition, const Workload& workload,
               bool is_as_read) {
  Share share{.runs = partition.runs,
              .layers = std::ssize(partition.on_target),
              .costs = costs_of(target, model, partition, workload, is_as_read)};
  for (size_t i = 0; i < workload.multiply_adds.size(); ++i) {
    share.multiply_adds += workload.multiply_adds[i];
    if (!partition.on_target.at(i)) continue;
    ++share.layers_on_target;
    share.multiply_adds_on_target += workload.multiply_adds[i];
  }
  return share;
}

std::optional<Share> share_of(const Profile& target, const DryRun& run) {
  if (!run.compiled) return std::nullopt;
  const Model& model = run.compiled->model;
  return share_of(target, model, run.partition, workload_of(model, target.format));
}

}  // namespace opfit
