#include "report/survey.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "report/check.h"
#include "report/common.h"
#include "support/byte_sizes.h"
#include "support/words.h"

namespace opfit {
namespace {

// The flags that the command adds to those of a plain conversion, or else the ops that remain in the way.
std::string what_it_takes(const CheckResult& result) {
  constexpr size_t kMostOps = 3;
  std::vector<std::string> parts;
  for (const std::string& word : result.verdict == Verdict::fits ? std::vector<std::string>() : result.command) {
    if (word.starts_with("--") && word != "--target") parts.push_back(word);
  }
  const std::string flags = join(parts, " ");
  if (result.verdict == Verdict::fixable) return flags.empty() ? "convert" : flags;
  if (result.fault == "shape") return "the input's shape, with --shape";
  if (result.fault == "memory") return "more memory";
  if (result.verdict == Verdict::blocked && !result.after && result.remaining.empty()) return "other flags";

  std::set<std::string> seen;
  std::vector<std::string> ops;
  for (const Obstacle& obstacle : result.remaining) {
    if (seen.insert(obstacle.layer.op).second && ops.size() < kMostOps) ops.push_back(printable(obstacle.layer.op));
  }
  if (ops.empty()) return flags;
  const std::string more = seen.size() > kMostOps ? fmt::format(" and {} more", seen.size() - kMostOps) : "";
  return fmt::format("{}{}refuses {}{}", flags, flags.empty() ? "" : "; ", join(ops, ", "), more);
}

TableRow row_of(const CheckResult& result) {
  TableRow cells{result.target, name_of(result.verdict), "", "", "", "", what_it_takes(result)};
  const std::optional<Share>& share = final_share(result);
  if (!share || (!share->runs && result.fault != "memory")) return cells;
  const Costs& costs = share->costs;
  cells[2] = fmt::format("{}/{}", share->layers_on_target, share->layers);
  if (share->multiply_adds > 0)  // rounded down, so that 100% means all
    cells[3] = fmt::format("{:g}%", std::floor(100 * (share->multiply_adds_on_target / share->multiply_adds)));
  if (costs.trips) cells[4] = std::to_string(*costs.trips);
  if (costs.peak_activations) cells[5] = memory_text(costs.memory ? costs.memory->most() : *costs.peak_activations);
  return cells;
}

}  // namespace

std::vector<TableRow> table_of(const TargetSurvey& survey) {
  std::vector<TableRow> table{{"Target", "Verdict", "Layers", "Work", "Trips", "Memory", "Needs"}};
  for (const CheckResult& result : survey.targets) table.push_back(row_of(result));
  return table;
}

std::string headline_of(const TargetSurvey& survey) {
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(survey.targets, verdict, &CheckResult::verdict);
  };
  if (count(Verdict::fixable) == 0)
    return fmt::format("fits {} of {}", count(Verdict::fits), counted(std::ssize(survey.targets), "target"));
  return fmt::format("fits {} of {}, and can be made to fit {} more", count(Verdict::fits),
                     counted(std::ssize(survey.targets), "target"), count(Verdict::fixable));
}

std::string to_text(const TargetSurvey& survey) {
  const std::vector<TableRow> table = table_of(survey);
  std::vector<size_t> widths(table[0].size());
  for (const TableRow& cells : table) {
    for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text = fmt::format("{} {}\n\n", printable(survey.model.path), headline_of(survey));
  for (const TableRow& cells : table) {
    std::string line;
    for (size_t i = 0; i < cells.size(); ++i) line += fmt::format("{:<{}}  ", cells[i], widths[i]);
    text += fmt::format("  {}\n", trimmed(line));
  }
  return text +
         "\nThe figures are those after converting. `opfit check MODEL --target T` gives the causes and the command.\n";
}

Json to_json(const TargetSurvey& survey) {
  return Json::object({{"model", survey.model.path}, {"targets", Json::list(survey.targets)}});
}

}  // namespace opfit
