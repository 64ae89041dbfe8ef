#include "target/partition.h"

#include <algorithm>
#include <set>

#include "target/compiler_view.h"
#include "target/placement.h"

namespace opfit {
namespace {

// A limit that is certain says more than one that is not, and wrong numbers are worse than a refusal.
const Evidence& most_serious(const std::vector<Finding>& findings) {
  const auto weight = [](const Finding& each) {
    return std::pair(each.evidence.grade != Grade::unverified, each.evidence.effect);
  };
  return std::max_element(findings.begin(), findings.end(),
                          [&](const Finding& a, const Finding& b) { return weight(a) < weight(b); })
      ->evidence;
}

Cause cause_of(const PlacedLayer& layer) {
  Strings reasons;
  std::string fix;
  for (const Finding& finding : layer.findings) {
    reasons.push_back(finding.reason);
    if (fix.empty()) fix = finding.evidence.fix;
  }
  return {Problem::at(*layer.node, join(reasons, ". "), fix), most_serious(layer.findings)};
}

void add_entry_point(const Profile& target, const Body& entry, Partition& partition) {
  const Placement placement = place_layers(target, *entry.graph);
  partition.runs = partition.runs && placement.runs;
  for (const PlacedLayer& layer : placement.layers) {
    if (layer.findings.empty()) continue;
    std::string& reason = partition.causes.emplace_back(cause_of(layer)).problem.reason;
    reason = fmt::format("in the entry point \"{}\": {}", entry.name, reason);
  }
}

}  // namespace

int64_t Partition::layers_off_target() const { return std::count(on_target.begin(), on_target.end(), false); }

bool Partition::is_better_than(const Partition& other) const {
  const auto cost = [](const Partition& each) {
    return std::tuple(!each.runs && each.excess_bytes == 0, each.excess_bytes, each.on_target.empty(),
                      each.layers_off_target(), each.causes.size());
  };
  return cost(*this) < cost(other);
}

Partition partition_of(const Profile& target, const Model& model) {
  const std::optional<Model> view = as_compiler_sees(target, model);
  const Placement placement = place_layers(target, (view ? *view : model).graph);
  Partition partition{.runs = placement.runs};
  std::set<std::pair<int, std::string>> named;  // one layer of the file may have become several
  const auto is_new = [&](const Problem& each) { return named.emplace(each.layer.index, each.layer.name).second; };
  for (const PlacedLayer& layer : placement.layers) {
    partition.on_target.push_back(layer.place == Place::target);
    if (layer.findings.empty()) continue;
    Cause cause = cause_of(layer);
    if (is_new(cause.problem)) partition.causes.push_back(std::move(cause));
  }
  for (const PlacedLayer& layer : placement.layers) {
    if (layer.place != Place::downstream) continue;
    Problem problem = Problem::at(*layer.node, "it follows a layer that runs on the CPU");
    if (is_new(problem)) partition.downstream.push_back(std::move(problem));
  }
  for (const Body& entry : model.entry_points) add_entry_point(target, entry, partition);
  return partition;
}

}  // namespace opfit
