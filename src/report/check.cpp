#include "report/check.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "report/costs.h"
#include "support/words.h"

namespace opfit {

// Json::list would not find it in the unnamed namespace.
static Json to_json(const Obstacle& obstacle) {
  Json json = to_json(obstacle.layer);
  json.set("effect", obstacle.effect);
  json.set("grade", obstacle.grade);
  json.set("certain", obstacle.is_certain());
  json.set("source", obstacle.source);
  return json;
}

namespace {

constexpr size_t kMostGroups = 12;
constexpr size_t kNamesInGroup = 4;

Json share_json(const std::optional<Share>& share) {
  if (!share) return {};
  return Json::object({{"runs", share->runs},
                       {"layers", share->layers},
                       {"layers_on_target", share->layers_on_target},
                       {"multiply_adds", share->multiply_adds},
                       {"multiply_adds_on_target", share->multiply_adds_on_target},
                       {"costs", to_json(share->costs)}});
}

std::string headline(const CheckResult& result) {
  const auto is_certain = [](const Obstacle& each) { return each.is_certain(); };
  const char* will = result.remaining.empty() || std::ranges::any_of(result.remaining, is_certain) ? "will" : "may";
  const std::array<std::string, 4> claims{
      fmt::format("runs on {}", result.target), fmt::format("does not fit {} as it stands, but can", result.target),
      fmt::format("runs on {}, but some layers {} stay on the CPU", result.target, will),
      fmt::format("{} not run on {}", will, result.target)};
  return printable(fmt::format("{}: {} {}", name_of(result.verdict), result.model.path,
                               claims[static_cast<size_t>(result.verdict)])) +
         "\n";
}

std::string outcome_text(const Obstacle& obstacle, bool has_cpu_fallback) {
  const char* outcome = obstacle.effect == "wrong"                         ? "give wrong numbers"
                        : obstacle.effect == "refused" && has_cpu_fallback ? "stay on the CPU"
                                                                           : "fail";
  return fmt::format("{} {} ({}{}{})", obstacle.is_certain() ? "will" : "may", outcome, obstacle.grade,
                     obstacle.source.empty() ? "" : ": ", obstacle.source);
}

using Group = std::vector<const Obstacle*>;

std::string group_text(const Group& group, bool has_cpu_fallback) {
  std::string text;
  for (size_t i = 0; i < std::min(group.size(), kNamesInGroup); ++i) {
    const LayerProblem& layer = group[i]->layer;
    const std::string name = layer.index < 0 ? "at the boundary" : fmt::format("#{} \"{}\"", layer.index, layer.node);
    text +=
        printable(fmt::format("  {} {}{}{}", layer.op, name, layer.signature.empty() ? "" : "   ", layer.signature)) +
        "\n";
  }
  if (group.size() > kNamesInGroup) text += fmt::format("  and {} more\n", group.size() - kNamesInGroup);
  const LayerProblem& first = group[0]->layer;
  const bool is_one_reason =
      std::ranges::all_of(group, [&](const Obstacle* each) { return each->layer.reason == first.reason; });
  text += row("  found", (is_one_reason ? "" : "in the first, ") + first.reason) +
          row("  it", outcome_text(*group[0], has_cpu_fallback));
  text += rows("  tried", first.tried);
  return first.fix.empty() ? text : text + row("  fix", first.fix);
}

// Layers that fail for the same reason, even with different numbers in it, get the same key.
std::string failure_key(const Obstacle& obstacle) {
  std::string reason = obstacle.layer.reason;
  std::erase_if(reason, [](char c) { return c >= '0' && c <= '9'; });
  return join({obstacle.layer.op, reason, obstacle.layer.fix, obstacle.effect, obstacle.grade}, "\n");
}

std::string obstacles_text(const std::vector<Obstacle>& obstacles, bool has_cpu_fallback) {
  std::vector<Group> groups;
  std::map<std::string, size_t> places;
  for (const Obstacle& obstacle : obstacles) {
    const auto [place, is_new] = places.emplace(failure_key(obstacle), groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).push_back(&obstacle);
  }
  // Lists each op's first group before any op's second, so that a shortened list still shows every op that fails.
  std::map<std::string, int> seen;
  std::multimap<int, const Group*> by_rank;
  for (const Group& group : groups) by_rank.emplace(seen[group[0]->layer.op]++, &group);

  std::string text;
  size_t shown = 0;
  size_t left = obstacles.size();
  for (const auto& [rank, group] : by_rank) {
    if (shown++ >= kMostGroups && rank > 0) break;
    text += group_text(*group, has_cpu_fallback) + "\n";
    left -= group->size();
  }
  return left == 0 ? text : text + fmt::format("  and {} more, which --json lists\n\n", left);
}

std::string downstream_text(const std::vector<LayerProblem>& layers) {
  if (layers.empty()) return {};
  std::map<std::string, int64_t> ops;
  for (const LayerProblem& layer : layers) ++ops[layer.op];
  std::vector<NameCount> counts;
  for (const auto& [op, count] : ops) counts.push_back({op, count});
  return fmt::format("Lost to the CPU only because they follow those: {}\n", counted(std::ssize(layers), "layer")) +
         row("", counts_text(counts)) + "\n";
}

std::string share_row(std::string_view label, const std::optional<Share>& share, const CheckResult& result) {
  if (!share) return {};
  std::string text = fmt::format("{} of {}", share->layers_on_target, counted(share->layers, "layer"));
  if (share->multiply_adds > 0) {  // rounded down, so that 100% means all
    text += fmt::format(" and {:g}% of the multiply-adds",
                        std::floor(1000 * (share->multiply_adds_on_target / share->multiply_adds)) / 10);
  }
  return row(label, share->runs ? fmt::format("{} run on {}", text, result.target)
                                : fmt::format("{} are accepted, but the model as a whole is not", text));
}

// Of the model that would run: the command's result, if there is one.
std::string costs_rows(const CheckResult& result) {
  const std::optional<Share>& share = final_share(result);
  if (!share) return {};
  const Costs& costs = share->costs;
  const bool is_changed = result.before && &share != &result.before && result.verdict != Verdict::fits;
  const bool shows_both = is_changed && result.memory_limit;
  return fmt::format("\nCosts{}:\n", is_changed ? " after converting" : "") +
         (shows_both ? memory_row("before", result.before->costs, result.memory_limit) : "") +
         memory_row("memory", costs, result.memory_limit) + layers_rows(costs) + trips_row(costs);
}

// The costs then say what converting would leave.
bool repeats_memory_cause(const CheckResult& result) {
  return result.fault == "memory" && std::ranges::count(result.unsupported, "--memory-limit", &Obstacle::source) > 0;
}

std::vector<Obstacle> newly_found(const CheckResult& result) {
  std::map<int, std::string> known;
  for (const Obstacle& obstacle : result.unsupported) known.emplace(obstacle.layer.index, obstacle.layer.reason);
  std::vector<Obstacle> found = result.remaining;
  std::erase_if(found, [&](const Obstacle& each) { return known[each.layer.index] == each.layer.reason; });
  return found;
}

std::string advice_text(const CheckResult& result) {
  std::string text;
  if (result.fault == "conversion") {
    text += result.needs_calibration ? "The architecture fits, once the model is quantized.\n"
                                     : "The conversion is at fault, not the architecture.\n";
  }
  if (result.fault == "architecture") {
    text += fmt::format("The architecture is at fault: opfit has no exact form of some layers for {}.\n",
                        printable(result.target));
  }
  if (result.fault == "shape") text += "An input has no shape. Give it with --shape, and check again.\n";
  if (result.fault == "memory") text += "Memory is at fault.\n";
  if (result.needs_calibration && !(result.command.empty() && result.cut_command.empty())) {
    text += "Quantizing needs calibration data: for DATA, give a folder of 100 or so real inputs.\n";
  }
  if (!result.scaling_choices.empty()) {
    text +=
        "The model does not say how its pictures are scaled. For STEPS, give what it was trained with (arrays need no "
        "--prepare):\n" +
        result.scaling_choices + "\n";
  }
  if (!result.cut_command.empty()) {
    text += "To cut off what does not fit, as a second model for the host:\n  " +
            printable(shell_line(result.cut_command)) + "\n";
  }
  if (!result.command.empty()) text += "Run:\n  " + printable(shell_line(result.command)) + "\n";
  return text.empty() ? text : "\n" + text;
}

}  // namespace

const char* name_of(Verdict verdict) {
  return std::array{"fits", "fixable", "partial", "blocked"}[static_cast<size_t>(verdict)];
}

const std::optional<Share>& final_share(const CheckResult& result) {
  return result.after && (!result.command.empty() || result.fault == "memory") ? result.after : result.before;
}

std::string to_text(const CheckResult& result) {
  std::string text = headline(result) + "\n";
  if (!result.unsupported.empty()) {
    text += fmt::format("Causes: {}\n", counted(std::ssize(result.unsupported), "layer"));
    text += obstacles_text(result.unsupported, result.has_cpu_fallback) + downstream_text(result.downstream);
  }
  if (const std::vector<Obstacle> left = newly_found(result); !left.empty() && !repeats_memory_cause(result)) {
    text += "Left after converting:\n" + obstacles_text(left, result.has_cpu_fallback);
  }
  text += share_row("now", result.before, result);
  if (result.verdict != Verdict::fits && !result.command.empty()) text += share_row("after", result.after, result);
  if (!result.rewrites.empty()) text += row("rewrites", counts_text(result.rewrites));
  return text + rows("notes", result.notes) + costs_rows(result) + advice_text(result);
}

Json to_json(const CheckResult& result) {
  Json downstream = Json::array();
  for (const LayerProblem& layer : result.downstream) downstream.push(layer.index);
  return Json::object({{"verdict", name_of(result.verdict)},
                       {"model", result.model.path},
                       {"target", result.target},
                       {"memory_limit", number_or_null(result.memory_limit)},
                       {"fault", text_or_null(result.fault)},
                       {"unsupported", Json::list(result.unsupported)},
                       {"downstream", downstream},
                       {"on_cpu", Json::list(result.on_cpu)},
                       {"before", share_json(result.before)},
                       {"after", share_json(result.after)},
                       {"remaining", Json::list(result.remaining)},
                       {"needs_calibration", result.needs_calibration},
                       {"needs_preparation", !result.scaling_choices.empty()},
                       {"rewrites", counts_to_json(result.rewrites)},
                       {"cut", Json::list(result.cut)},
                       {"notes", Json::list(result.notes)},
                       {"cut_command", text_or_null(shell_line(result.cut_command))},
                       {"command", text_or_null(shell_line(result.command))}});
}

}  // namespace opfit
