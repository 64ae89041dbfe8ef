#include "api/dry_run.h"

#include <algorithm>
#include <map>

namespace opfit {
namespace {

// A limit that is certain says more than one that is not, and wrong numbers are worse than a refusal.
const Evidence& gravest(const std::vector<Finding>& findings) {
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
  return {Problem::at(*layer.node, join(reasons, ". "), fix), gravest(layer.findings)};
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
    return std::tuple(!each.runs, each.on_target.empty(), each.layers_off_target(), each.causes.size());
  };
  return cost(*this) < cost(other);
}

Partition partition_of(const Profile& target, const Model& model) {
  const Placement placement = place_layers(target, model.graph);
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
  for (const Body& entry_graph : model.entry_points) add_entry_point(target, entry_graph, partition);
  return partition;
}

DryRun::DryRun(ConvertOptions given, const Profile& target) : options(std::move(given)) {
  try {
    auto started = std::make_unique<Conversion>(options);
    transform(started);
    conversion = std::move(started);
    partition = result_partition(*conversion, target);
  } catch (const Blocked& blocked) {
    refusal = blocked.what();
    const Evidence evidence{.source = fmt::format("opfit's conversion to {}", target.format), .effect = Effect::fails};
    for (const Problem& problem : blocked.problems) partition.causes.push_back({problem, evidence});
  } catch (const Refusal& cause) {
    refusal = cause.what();
  }
}

Partition result_partition(const Conversion& conversion, const Profile& target) {
  Partition partition = partition_of(target, conversion.model);
  std::map<int, Strings> tried;
  for (const Problem& problem : conversion.legalized.rejected) tried.emplace(problem.layer.index, problem.tried);
  std::set<int> named;
  for (Cause& cause : partition.causes) {
    if (cause.problem.layer.index >= 0) cause.problem.tried = tried[cause.problem.layer.index];
    named.insert(cause.problem.layer.index);
  }
  // A layer that --avoid names in the source's terms may go by another name now.
  for (const Problem& problem : conversion.legalized.rejected) {
    if (problem.reason != kAvoided || named.contains(problem.layer.index)) continue;
    partition.causes.push_back({problem, {.source = "--avoid"}});
    partition.runs = partition.runs && target.fallback != Fallback::none;
  }
  return partition;
}

Strings command_for(const ConvertOptions& options) {
  Strings words{"opfit", "convert", options.model.starts_with('-') ? "./" + options.model : options.model};
  const auto value = [&](const std::string& flag, const std::string& text) {
    if (text.starts_with('-')) {
      words.push_back(flag + "=" + text);
    } else if (!text.empty()) {
      words.insert(words.end(), {flag, text});
    }
  };
  const auto values = [&](const std::string& flag, const Strings& texts) {
    for (const std::string& text : texts) value(flag, text);
  };
  const auto names = [&](const std::string& flag, const Strings& texts) {
    const auto is_plain = [](const std::string& text) { return text.find_first_of(",()[]{} ") == std::string::npos; };
    values(flag, std::all_of(texts.begin(), texts.end(), is_plain) ? Strings{join(texts, ",")} : texts);
  };
  const auto flag = [&](const char* name, bool is_set) {
    if (is_set) words.emplace_back(name);
  };
  const EditOptions& edit = options.edit;
  value("-o", options.output);
  value("--target", options.target);
  values("--shape", edit.shapes);
  value("--batch", edit.batch == 0 ? "" : std::to_string(edit.batch));
  names("--start-at", edit.start_at);
  names("--stop-at", edit.stop_at);
  value("--tail", options.tail);
  values("--freeze", edit.frozen);
  flag("--channels-last", edit.channels_last);
  values("--layout", edit.layouts);
  flag("--reverse-channels", edit.reverse_channels);
  values("--mean", edit.means);
  values("--scale", edit.scales);
  value("--io-type", edit.io_type);
  value("--quantize", options.quantize);
  value("--opset", options.opset == 0 ? "" : std::to_string(options.opset));
  values("--avoid", options.avoid);
  flag("--approximate", options.approximate);
  const CalibrationOptions& calibration = options.calibration;
  values("--calibrate", calibration.blind ? Strings{"DATA"} : calibration.sources);
  if (calibration.blind || !calibration.sources.empty()) values("--prepare", options.verify.data.prepare);
  const bool has_own_count = calibration.samples != CalibrationOptions{}.samples;
  value("--calibration-samples", has_own_count ? std::to_string(calibration.samples) : "");
  value("--range-cache", calibration.cache);
  values("--keep-float", calibration.keep_float);
  flag("--plain-ranges", calibration.plain);
  flag("--split-outputs", calibration.split_outputs);
  if (!calibration.score_command.empty()) {
    value("--max-drop", fmt::format("{}", calibration.max_drop.value_or(0)));
    value("--score", calibration.score_command);
  }
  return words;
}

}  // namespace opfit
