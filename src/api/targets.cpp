#include "opfit/targets.h"

#include <algorithm>
#include <array>

#include "api/errors.h"
#include "runtime/registry.h"
#include "target/profile.h"

namespace opfit {
namespace {

// A limit that several ops share is listed once.
void add_limits(const std::string& op, const std::vector<Limit>& limits, std::vector<TargetLimit>& listed) {
  for (const Limit& limit : limits) {
    for (const auto& [text, evidence] : describe(limit)) {
      const TargetLimit line{
          op, text, to_string(evidence->effect), to_string(evidence->grade), evidence->source, evidence->note};
      const auto same = std::find_if(listed.begin(), listed.end(), [&](const TargetLimit& other) {
        return !other.ops.empty() && other.text == line.text && other.effect == line.effect &&
               other.grade == line.grade && other.source == line.source && other.note == line.note;
      });
      if (same == listed.end()) {
        listed.push_back(line);
      } else {
        same->ops += ", " + op;
      }
    }
  }
}

bool is_never_taken(const std::vector<Limit>& limits) {
  return std::any_of(limits.begin(), limits.end(), [](const Limit& limit) {
    if (!limit.key.empty() || !limit.when.empty() || !limit.unless.empty()) return false;
    return (!limit.bounds.empty() && limit.bounds[0].test == Test::never) || is_never_taken(limit.all);
  });
}

}  // namespace

TargetInfo describe_target(const std::string& name_or_path) try {
  const Profile profile = load_profile(name_or_path, runtime_names());
  TargetInfo info{.name = profile.name,
                  .description = profile.description,
                  .format = to_string(profile.format),
                  .fallback = std::array{"none", "cpu", "one-segment"}[static_cast<size_t>(profile.fallback)],
                  .source = profile.evidence.source,
                  .needs_quantization = profile.quantization.required,
                  .takes_other_ops = profile.takes_other_ops};
  add_limits({}, profile.every_op, info.limits);
  for (const auto& [op, limits] : profile.ops) {
    if (!is_never_taken(limits)) info.ops.push_back(op);
    add_limits(op, limits, info.limits);
  }
  for (const Fusion& fusion : profile.fusions) {
    for (const auto& step : fusion.steps) {
      for (const auto& [op, limits] : step) add_limits(fmt::format("{} in {}", op, fusion.name), limits, info.limits);
    }
  }
  for (const Profile& imported : profile.imports) {
    add_limits(fmt::format("Every {} op", imported.format), imported.every_op, info.limits);
    for (const auto& [op, limits] : imported.ops)
      add_limits(fmt::format("{} {}", imported.format, op), limits, info.limits);
  }
  return info;
} catch (...) {
  rethrow_as_error();
}

std::vector<TargetInfo> built_in_targets() {
  std::vector<TargetInfo> targets;
  for (const std::string& name : built_in_profiles()) targets.push_back(describe_target(name));
  return targets;
}

}  // namespace opfit
