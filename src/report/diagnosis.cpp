#include "report/diagnosis.h"

#include <cmath>

#include "support/text.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kMostLayersShown = 8;

std::string list_text(const std::vector<LayerName>& layers) {
  std::vector<std::string> names;
  for (const LayerName& layer : layers) {
    if (names.size() == kMostLayersShown) {
      names.push_back(fmt::format("and {} more", layers.size() - kMostLayersShown));
      break;
    }
    names.push_back(to_text(layer));
  }
  return join(names, ", ");
}

std::string evidence_text(const BadLayer& bad) {
  if (bad.cause == "fails") return "it fails on its own: " + bad.detail;
  const std::string finding = bad.detail.empty() ? fmt::format("is off by {:.2g}", bad.error) : "gives " + bad.detail;
  if (bad.cause == "fused") {
    return fmt::format("only when fused: the piece of {} {}, but is right when split", list_text(bad.layers), finding);
  }
  if (bad.layers.size() < 2) return "alone, on the reference's inputs, it " + finding;
  return fmt::format("on the reference's inputs, the piece of {} {}", list_text(bad.layers), finding);
}

// JSON has no infinity, and null is for what was not measured.
Json error_json(std::optional<double> error) {
  if (!error) return {};
  return std::isfinite(*error) ? Json(*error) : Json("inf");
}

}  // namespace

std::string to_text(const LayerName& layer) { return fmt::format("{} \"{}\"", layer.op, layer.node); }

std::string diagnosis_rows(const Comparison& comparison) {
  std::string text;
  if (const auto& bad = comparison.first_bad) {
    text += row("first bad",
                fmt::format("{}, layer {}, which makes \"{}\"", to_text(bad->layer), bad->layer.index, bad->tensor));
    text += row("", evidence_text(*bad));
    if (!bad->reference_layers.empty()) text += row("", "in the reference that is " + list_text(bad->reference_layers));
  }
  for (const NonFiniteOrigin& origin : comparison.non_finite) {
    text += row(origin.value, fmt::format("first appears in \"{}\", made by {}", origin.tensor, to_text(origin.layer)));
  }
  if (comparison.first_bad && !comparison.first_bad->avoid.empty()) {
    text += row("next", "a rewrite does without it:");
    text += fmt::format("    {}\n", printable(shell_line(comparison.first_bad->avoid)));
  }
  return text;
}

std::string layer_table(const Comparison& comparison) {
  const auto cell = [](std::optional<double> error) { return error ? fmt::format("{:.1e}", *error) : "-"; };
  std::string text = fmt::format("\n  {:>6}  {:>8}  {:>8}  layer\n", "index", "error", "alone");
  for (const LayerError& each : comparison.layers) {
    text += fmt::format("  {:>6}  {:>8}  {:>8}  {}\n", each.layer.index, cell(each.error), cell(each.alone),
                        printable(to_text(each.layer)));
  }
  return text;
}

Json to_json(const LayerName& layer) {
  return Json::object({{"index", layer.index}, {"node", layer.node}, {"op", layer.op}});
}

Json to_json(const LayerError& error) {
  Json json = to_json(error.layer);
  json.set("tensor", error.tensor);
  json.set("error", error_json(error.error));
  json.set("alone", error_json(error.alone));
  return json;
}

Json to_json(const BadLayer& bad) {
  Json json = to_json(bad.layer);
  json.set("tensor", bad.tensor);
  json.set("cause", bad.cause);
  json.set("error", error_json(bad.error));
  json.set("detail", bad.detail);
  json.set("layers", Json::list(bad.layers));
  json.set("reference_layers", Json::list(bad.reference_layers));
  json.set("avoid", text_or_null(shell_line(bad.avoid)));
  return json;
}

Json to_json(const NonFiniteOrigin& origin) {
  Json json = to_json(origin.layer);
  json.set("tensor", origin.tensor);
  json.set("value", origin.value);
  return json;
}

}  // namespace opfit
