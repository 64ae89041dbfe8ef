#include "report/compare.h"

#include <algorithm>

#include "report/diagnosis.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kMostOutputsShown = 6;

std::string amount_text(const OutputDifference& output) {
  if (output.measure == "type" || output.sample.empty()) return output.detail;
  if (output.largest_difference == 0 && output.error == 0) return "equal";
  const bool is_share = output.measure == "unequal" || output.measure == "rows";
  const std::string limit =
      is_share ? fmt::format(" (limit {:.3g}%)", 100 * output.limit) : fmt::format(" (limit {:.2g})", output.limit);
  if (output.measure == "unequal") return fmt::format("{:.3g}% of the values differ{}", 100 * output.error, limit);
  if (output.measure == "rows") {
    return fmt::format("scores tie, so rows are matched in any order: {:.3g}% have no match{}", 100 * output.error,
                       limit);
  }
  if (output.measure == "norm") {
    return fmt::format("off by at most {:.2g}; relative error {:.2g}{}{}", output.largest_difference, output.error,
                       output.detail.empty() ? "" : " " + output.detail, limit);
  }
  return fmt::format("off by at most {:.2g}, which is {:.2g} of the largest value{}{}", output.largest_difference,
                     output.error, output.detail.empty() ? "" : " " + output.detail, limit);
}

std::string side_text(const RunSide& side) {
  return side.runtime.empty() ? side.model : side.model + " on " + side.runtime;
}

Json side_json(const RunSide& side) { return Json::object({{"model", side.model}, {"runtime", side.runtime}}); }

std::string generation_text(const GenerationAgreement& found, bool is_loss) {
  return fmt::format(
      "{}KL {:.2g} (limit {:.2g}) and the same top token at {:.0f}% of {}; the first {} of {} are the same",
      found.match ? ""
      : is_loss   ? "TOO MUCH: "
                  : "DIFFERS: ",
      found.kl, found.kl_limit, 100 * found.same_top_token, counted(found.positions, "position"), found.same_tokens,
      counted(found.generated, "greedy token"));
}

Json to_json(const GenerationAgreement& found) {
  return Json::object({{"match", found.match},
                       {"text", found.text},
                       {"positions", found.positions},
                       {"kl", found.kl},
                       {"kl_limit", found.kl_limit},
                       {"same_top_token", found.same_top_token},
                       {"generated", found.generated},
                       {"same_tokens", found.same_tokens}});
}

}  // namespace

std::string sides_rows(const Comparison& comparison) {
  std::vector<std::string> inputs = comparison.inputs;
  if (!inputs.empty() && comparison.samples > 1) inputs.back() += fmt::format(" ({} calls)", comparison.samples);
  return row("ran", side_text(comparison.tested)) + row("against", side_text(comparison.reference)) +
         rows("on", inputs);
}

std::string difference_rows(std::string_view label, const Comparison& comparison, bool is_loss) {
  if (!comparison.failure.empty()) return row("failed", comparison.failure);
  const std::string generated = comparison.generation ? generation_text(*comparison.generation, is_loss) : "";
  if (comparison.outputs.empty()) return generated.empty() ? "" : row(label, generated);
  std::vector<OutputDifference> outputs = comparison.outputs;
  if (outputs.size() > kMostOutputsShown) {
    std::stable_sort(outputs.begin(), outputs.end(), [](const auto& a, const auto& b) {
      return std::pair(!a.match, a.error) > std::pair(!b.match, b.error);
    });
  }
  std::vector<std::string> lines;
  for (const OutputDifference& output : outputs) {
    if (lines.size() >= kMostOutputsShown && output.match) {
      lines.push_back(fmt::format("and {} that differ no more", counted(outputs.size() - lines.size(), "output")));
      break;
    }
    if (is_loss && output.sample.empty()) {
      lines.push_back(fmt::format("{}: {}{}", output.name, output.match ? "" : "TOO MUCH: ", output.detail));
      continue;
    }
    const bool names_sample = !output.match && comparison.samples > 1 && output.sample != "seeded";
    lines.push_back(fmt::format("{}: {}{}{}", output.name, output.match ? "" : "DIFFERS: ", amount_text(output),
                                names_sample ? "; " + output.sample : ""));
  }
  return rows(label, lines) + (generated.empty() ? "" : row("generated", generated));
}

std::string to_text(const Comparison& comparison) {
  const auto bad =
      std::count_if(comparison.outputs.begin(), comparison.outputs.end(), [](const auto& each) { return !each.match; });
  std::string text = comparison.conclusive ? "the outputs match\n" : "nothing was shown\n";
  if (comparison.conclusive && !comparison.import_checked) text = "the outputs match, but the import was not checked\n";
  if (!comparison.match && comparison.first_bad) text = "a layer differs, though the outputs hide it\n";
  if (const auto& found = comparison.generation) {
    if (!found->match) text = "the predictions differ\n";
    if (comparison.match && comparison.conclusive && comparison.import_checked && comparison.outputs.empty())
      text = "the predictions are within the limit\n";
  }
  if (bad > 0) text = fmt::format("the outputs differ: {} of {}\n", bad, comparison.outputs.size());
  if (!comparison.failure.empty()) text = fmt::format("{} does not run\n", printable(comparison.tested.model));
  text += sides_rows(comparison) + difference_rows("outputs", comparison);
  text += diagnosis_rows(comparison);
  return text + rows("notes", comparison.notes) + rows("warning", comparison.warnings);
}

Json to_json(const Comparison& comparison) {
  Json outputs = Json::array();
  for (const OutputDifference& output : comparison.outputs) {
    outputs.push(Json::object({{"name", output.name},
                               {"match", output.match},
                               {"measure", output.measure},
                               {"error", output.error},
                               {"limit", output.limit},
                               {"largest_difference", output.largest_difference},
                               {"sample", output.sample},
                               {"detail", output.detail}}));
  }
  return Json::object({{"match", comparison.match},
                       {"conclusive", comparison.conclusive},
                       {"import_checked", comparison.import_checked},
                       {"outputs", outputs},
                       {"generation", comparison.generation ? to_json(*comparison.generation) : Json()},
                       {"first_bad", comparison.first_bad ? to_json(*comparison.first_bad) : Json()},
                       {"non_finite", Json::list(comparison.non_finite)},
                       {"layers", Json::list(comparison.layers)},
                       {"failure", text_or_null(comparison.failure)},
                       {"tested", side_json(comparison.tested)},
                       {"reference", side_json(comparison.reference)},
                       {"samples", comparison.samples},
                       {"inputs", Json::list(comparison.inputs)},
                       {"notes", Json::list(comparison.notes)},
                       {"warnings", Json::list(comparison.warnings)}});
}

}  // namespace opfit
