#include "report/convert.h"

#include <algorithm>

#include "report/compare.h"
#include "report/compilation.h"
#include "report/costs.h"
#include "report/diagnosis.h"
#include "report/quantize.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kMostPortsShown = 6;

std::string headline(const ConvertResult& result) {
  const std::string files = printable(join(result.files, " and "));
  if (result.files.empty()) return fmt::format("{} failed verification\n", printable(result.result.path));
  const char* verdict = result.failed()     ? "which FAILED verification"
                        : result.verified() ? "verified"
                        : result.matches()  ? "but the import was not checked"
                                            : "not verified";
  // One of several files may be the device's, which only a simulator can vouch for.
  const bool is_simulated = result.simulation && result.simulation->conclusive;
  const bool has_unrun_file =
      result.verified() && result.compilation && !is_simulated && (result.simulation || result.files.size() > 1);
  return fmt::format("wrote {} ({}), {}{}\n", files, result.result.format, verdict,
                     has_unrun_file ? " before compiling" : "");
}

std::string change_text(const std::string& before, const std::string& after) {
  return before == after ? after : fmt::format("{} -> {}", before, after);
}

std::vector<std::string> port_lines(const std::vector<PortInfo>& ports) {
  std::vector<std::string> lines;
  for (const PortInfo& port : ports) {
    if (lines.size() == kMostPortsShown && ports.size() > kMostPortsShown + 1) {
      lines.push_back(fmt::format("and {} more", ports.size() - kMostPortsShown));
      break;
    }
    lines.push_back(port_text(port));
  }
  return lines;
}

std::string changes_rows(const ConvertResult& result) {
  const ModelInfo& before = result.source;
  const ModelInfo& after = result.result;
  std::string text = row(
      "layers", fmt::format("{}; Transposes {}; weights {}",
                            change_text(std::to_string(before.layers), std::to_string(after.layers)),
                            change_text(std::to_string(before.transposes), std::to_string(after.transposes)),
                            change_text(size_text(total(before.weight_bytes)), size_text(total(after.weight_bytes)))));
  if (!result.rewrites.empty()) text += row("rewrites", counts_text(result.rewrites));
  return text + rows("inputs", port_lines(after.inputs)) + rows("outputs", port_lines(after.outputs));
}

void add_new(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  for (const std::string& line : more) {
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
}

Json to_json(const TargetFit& fit) {
  return Json::object({{"target", fit.target},
                       {"layers", fit.layers},
                       {"layers_on_cpu", fit.layers_on_cpu},
                       {"causes", Json::list(fit.causes)},
                       {"costs", to_json(fit.costs)}});
}

}  // namespace

std::string to_text(const ConvertResult& result) {
  std::string text = headline(result) + changes_rows(result);
  if (const auto& fit = result.fit) {
    text += row("target", fmt::format("{}: {} of {} run on it", fit->target, fit->layers - fit->layers_on_cpu,
                                      counted(fit->layers, "layer")));
    const auto& need = fit->costs.memory;
    if (need && !(need->is_estimate && result.compilation)) text += memory_row("memory", fit->costs);
  }
  if (result.quantization) text += to_text(*result.quantization);
  std::vector<std::string> notes = result.notes;
  std::vector<std::string> warnings = result.warnings;
  const auto& loss = result.loss;
  const bool loss_decides = loss && result.verification &&
                            result.verification->reference.model == loss->reference.model &&
                            result.verification->samples == loss->samples && result.verification->match == loss->match;
  if (const auto& verification = result.verification) {
    text += sides_rows(*verification);
    if (!loss_decides) text += difference_rows("difference", *verification) + diagnosis_rows(*verification);
    notes.insert(notes.end(), verification->notes.begin(), verification->notes.end());
    warnings.insert(warnings.end(), verification->warnings.begin(), verification->warnings.end());
  }
  if (loss && !loss_decides) {
    text += row("loss", fmt::format("against {} on {}, in {}", loss->reference.model, loss->reference.runtime,
                                    counted(loss->samples, "call")));
  }
  if (loss) text += difference_rows(loss_decides ? "loss" : "", *loss, true);
  if (const auto& compilation = result.compilation) {
    text += to_text(*compilation);
    notes.insert(notes.end(), compilation->notes.begin(), compilation->notes.end());
  }
  if (const auto& simulation = result.simulation) {
    text += simulation_rows(*simulation);
    add_new(notes, simulation->notes);
    add_new(warnings, simulation->warnings);
  }
  return text + rows("notes", notes) + rows("warning", warnings);
}

Json to_json(const ConvertResult& result) {
  return Json::object({{"files", Json::list(result.files)},
                       {"source", to_json(result.source)},
                       {"result", to_json(result.result)},
                       {"rewrites", counts_to_json(result.rewrites)},
                       {"fit", result.fit ? to_json(*result.fit) : Json()},
                       {"quantization", result.quantization ? to_json(*result.quantization) : Json()},
                       {"verification", result.verification ? to_json(*result.verification) : Json()},
                       {"loss", result.loss ? to_json(*result.loss) : Json()},
                       {"compilation", result.compilation ? to_json(*result.compilation) : Json()},
                       {"simulation", result.simulation ? to_json(*result.simulation) : Json()},
                       {"command", text_or_null(shell_line(result.command))},
                       {"notes", Json::list(result.notes)},
                       {"warnings", Json::list(result.warnings)}});
}

}  // namespace opfit
