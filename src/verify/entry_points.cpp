#include <algorithm>

#include "verify/comparer.h"
#include "verify/port_pairing.h"

namespace opfit {
namespace {

void add_findings(const std::string& entry_point, const Comparison& found, Comparison& whole) {
  const auto named = [&](const std::string& text) { return fmt::format("{}: {}", entry_point, text); };
  whole.match = whole.match && found.match;
  whole.conclusive = whole.conclusive && found.conclusive;
  whole.import_checked = whole.import_checked && found.import_checked;
  whole.samples += found.samples;
  if (!found.failure.empty() && whole.failure.empty()) whole.failure = named(found.failure);
  for (OutputDifference output : found.outputs) {
    output.name = named(output.name);
    whole.outputs.push_back(std::move(output));
  }
  for (const std::string& warning : found.warnings) whole.warnings.push_back(named(warning));
}

}  // namespace

void compare_further_entry_points(const ModelUnderTest& reference, const ModelUnderTest& tested, VerifyOptions options,
                                  bool is_lossy, Comparison& comparison) {
  options.data = {};  // which is for the main one
  for (size_t i = 0; i < reference.entry_points.size(); ++i) {
    const std::string& name = reference.entry_points[i];
    if (name.empty()) continue;
    const size_t place = std::ranges::find(tested.entry_points, name) - tested.entry_points.begin();
    if (place == tested.entry_points.size() && tested.format() != reference.format()) {
      comparison.warnings.push_back(fmt::format("only the reference has the entry point \"{}\"", name));
      continue;
    }
    if (place == tested.entry_points.size()) {
      add_findings(name, {.failure = "it lacks this entry point"}, comparison);
      continue;
    }
    try {
      const ModelUnderTest theirs = load_for_test(reference.path, {}, i + 1);
      const std::optional<ModelUnderTest> other =
          &reference == &tested ? std::nullopt : std::optional(load_for_test(tested.path, {}, place + 1));
      const ModelUnderTest& ours = other ? *other : theirs;
      const IoMap io_map = pair_ports(theirs, ours);
      Comparer comparer(theirs, ours, io_map, options);
      comparer.record();
      add_findings(name, is_lossy ? comparer.loss(options.tolerance) : comparer.compare(), comparison);
    } catch (const Refusal& cause) {
      comparison.conclusive = false;
      comparison.warnings.push_back(fmt::format("the entry point \"{}\" was not run, because {}", name, cause.what()));
    }
  }
}

}  // namespace opfit
