#include <algorithm>

#include "api/comparer.h"

namespace opfit {
namespace {

void add_findings(const std::string& entry_point, const Comparison& found, Comparison& whole) {
  const auto named = [&](const std::string& text) { return fmt::format("{}: {}", entry_point, text); };
  whole.match = whole.match && found.match;
  whole.conclusive = whole.conclusive && found.conclusive;
  whole.samples += found.samples;
  if (!found.failure.empty() && whole.failure.empty()) whole.failure = named(found.failure);
  for (OutputDifference output : found.outputs) {
    output.name = named(output.name);
    whole.outputs.push_back(std::move(output));
  }
  for (const std::string& warning : found.warnings) whole.warnings.push_back(named(warning));
}

}  // namespace

void compare_further_entry_points(const Subject& reference, const Subject& tested, VerifyOptions options, bool is_lossy,
                                  Comparison& comparison) {
  options.data = {};  // which is for the main one
  for (size_t i = 0; i < reference.siblings.size(); ++i) {
    const std::string& name = reference.siblings[i];
    if (name.empty()) continue;
    const size_t place = std::ranges::find(tested.siblings, name) - tested.siblings.begin();
    if (place == tested.siblings.size() && tested.format() != reference.format()) {
      comparison.warnings.push_back(fmt::format("only the reference has the entry point \"{}\"", name));
      continue;
    }
    if (place == tested.siblings.size()) {
      add_findings(name, {.failure = "it lacks this entry point"}, comparison);
      continue;
    }
    try {
      const Subject theirs = study(reference.path, {}, i + 1);
      const std::optional<Subject> other =
          &reference == &tested ? std::nullopt : std::optional(study(tested.path, {}, place + 1));
      const Subject& ours = other ? *other : theirs;
      const Bridge bridge = Bridge::between(theirs, ours);
      Comparer comparer(theirs, ours, bridge, options);
      comparer.record();
      add_findings(name, is_lossy ? comparer.loss(options.tolerance) : comparer.compare(), comparison);
    } catch (const Refusal& cause) {
      comparison.conclusive = false;
      comparison.warnings.push_back(fmt::format("the entry point \"{}\" was not run, because {}", name, cause.what()));
    }
  }
}

}  // namespace opfit
