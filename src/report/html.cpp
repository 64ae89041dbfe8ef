#include "report/html.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "report/check.h"
#include "report/compare.h"
#include "report/convert.h"
#include "report/costs.h"
#include "report/survey.h"
#include "support/byte_sizes.h"
#include "support/error.h"
#include "support/platform/file.h"
#include "support/words.h"

namespace opfit {
namespace {

struct Embedded {
  std::string_view file;
  std::string_view text;
};

constexpr Embedded kParts[] = {
#include "embedded/page.inc"
};

std::string_view part(std::string_view file) {
  return std::find_if(std::begin(kParts), std::end(kParts), [&](const Embedded& each) { return each.file == file; })
      ->text;
}

// Text from the model reaches the page only as JSON, which the script shows as plain text. "<" is escaped, so that the
// text cannot close its script element.
std::string as_script_data(const Json& data) {
  std::string text;
  for (const char letter : data.dump()) text += letter == '<' ? "\\u003c" : std::string(1, letter);
  return text;
}

const char* tone_of(Verdict verdict) {
  return std::array{"good", "mixed", "mixed", "bad"}[static_cast<size_t>(verdict)];
}

class Page {
 public:
  // `tone` is "good", "mixed" or "bad". `status` is the default for layers that are never marked.
  Page(const std::string& model, const std::string& verdict, const char* tone, const std::string& summary,
       const char* status)
      : data_(Json::object({{"model", model}, {"verdict", verdict}, {"tone", tone}, {"summary", summary}})),
        status_(status) {}

  // A later mark replaces a layer's status, and adds to its details.
  void mark(int index, const char* status, const std::string& detail) {
    Mark& entry = marks_[index];
    entry.status = status;
    if (std::find(entry.details.begin(), entry.details.end(), detail) == entry.details.end())
      entry.details.push_back(detail);
  }

  void mark(const std::vector<RewrittenLayer>& layers) {
    for (const RewrittenLayer& layer : layers) mark(layer.index, "rewritten", "rewrite: " + layer.rewrite);
  }

  void mark(const LayerProblem& layer, const char* status) {
    mark(layer.index, status, layer.reason);
    for (const std::string& tried : layer.tried) mark(layer.index, status, "tried " + tried);
    if (!layer.fix.empty()) mark(layer.index, status, layer.fix);
  }

  void plot(const Comparison& comparison) {
    const auto plotted = [](const std::optional<double>& error) {
      return error ? Json(std::isfinite(*error) ? *error : 1e9) : Json();
    };
    Json points = Json::array();
    for (const LayerError& each : comparison.layers) {
      points.push(Json::object({{"index", each.layer.index},
                                {"node", each.layer.node},
                                {"op", each.layer.op},
                                {"error", plotted(each.error)},
                                {"alone", plotted(each.alone)}}));
    }
    data_.set(
        "errors",
        Json::object({{"model", comparison.tested.model}, {"limit", comparison.layer_limit}, {"points", points}}));
  }

  void plot(const Costs& costs, std::optional<int64_t> limit) {
    Json figures = Json::array();
    const auto figure = [&](const std::string& value, const std::string& label) {
      figures.push(Json::object({{"value", value}, {"label", label}}));
    };
    if (const auto& need = costs.memory) {
      figure(memory_text(need->most()), fmt::format("of RAM{}{}", need->is_estimate ? " at most, by estimate" : "",
                                                    limit ? "; the limit is " + memory_text(*limit) : ""));
    }
    if (costs.peak_activations) figure(memory_text(*costs.peak_activations), "of activations at the peak");
    figure(work_text(total_work(costs)), "multiply-adds");
    if (costs.trips) figure(counted(*costs.trips, "trip"), "from the CPU to the target and back");

    Json layers = Json::array();
    for (const LayerCost& layer : costs.layers) {
      Json entry = to_json(layer);
      entry.set("memory", layer.live_bytes > 0 ? memory_text(layer.live_bytes) : "");
      entry.set("work", layer.multiply_adds > 0 ? work_text(layer.multiply_adds) : "");
      layers.push(entry);
    }
    data_.set("costs", Json::object({{"figures", figures}, {"layers", layers}, {"limit", limit.value_or(0)}}));
  }

  void tabulate(const TargetSurvey& survey) {
    const std::vector<TableRow> table = table_of(survey);
    Json targets = Json::array();
    for (size_t i = 0; i < survey.targets.size(); ++i) {
      const CheckResult& result = survey.targets[i];
      targets.push(Json::object(
          {{"cells", Json::list(table.at(i + 1))}, {"tone", tone_of(result.verdict)}, {"report", to_text(result)}}));
    }
    data_.set("survey", Json::object({{"titles", Json::list(table[0])}, {"targets", targets}}));
  }

  void write(const std::string& path, const std::vector<LayerOutline>& layers) try {
    Json rows = Json::array();
    for (const LayerOutline& layer : layers) {
      const Mark& entry = marks_.try_emplace(layer.index, Mark{status_}).first->second;
      rows.push(Json::object({{"index", layer.index},
                              {"node", layer.node},
                              {"op", layer.op},
                              {"types", layer.signature},
                              {"reads", Json::list(layer.reads)},
                              {"status", entry.status},
                              {"detail", join(entry.details, "\n")}}));
    }
    data_.set("layers", rows);

    StagedFiles files(path);
    files.create().write(fmt::format(fmt::runtime(part("page.html")), fmt::arg("style", part("page.css")),
                                     fmt::arg("data", as_script_data(data_)), fmt::arg("script", part("page.js"))));
    files.commit();
  } catch (const BadInput& fault) {
    throw Error(Error::Cause::bad_input, fault.what());
  }

 private:
  struct Mark {
    const char* status = nullptr;
    std::vector<std::string> details;
  };

  Json data_;
  const char* status_;
  std::map<int, Mark> marks_;
};

// The vendor's names are those of the result. Most of its layers keep their names from the source.
void mark_vendors_findings(Page& page, const ConvertResult& result, const std::vector<LayerOutline>& source) {
  if (!result.compilation) return;
  const auto mark = [&](const std::string& name, const char* status, const std::string& detail) {
    const auto found = std::ranges::find(source, name, &LayerOutline::node);
    if (found != source.end() && !name.empty()) page.mark(found->index, status, detail);
  };
  const std::string& compiler = result.compilation->compiler;
  for (const CompiledLayer& layer : result.compilation->on_cpu) {
    mark(layer.name, "cpu", fmt::format("{} leaves it on the CPU. {}", compiler, layer.reason));
  }
  if (result.simulation && result.simulation->first_bad) {
    mark(result.simulation->first_bad->layer.node, "wrong", "the first bad layer on " + compiler);
  }
}

}  // namespace

void check_report_path(const std::string& path) try {
  if (!extension_of(path).starts_with(".htm")) {  // so that no model is overwritten
    bad_input("the name of the report, \"{}\", should end in .html", path);
  }
  StagedFiles(path).create();
} catch (const BadInput& fault) {
  throw Error(Error::Cause::bad_input, fault.what());
}

void write_report(const std::string& path, const CheckResult& result) {
  const auto verdict = static_cast<size_t>(result.verdict);
  const char* phrase = std::array{"Fits", "Can be made to fit", "Runs only partly on", "Cannot run on"}[verdict];
  Page page(result.model.path, fmt::format("{} {}", phrase, result.target), tone_of(result.verdict), to_text(result),
            "target");
  for (const LayerProblem& layer : result.downstream) page.mark(layer, "cpu");
  page.mark(result.rewritten);
  for (const Obstacle& obstacle : result.unsupported) {
    page.mark(obstacle.layer, result.has_cpu_fallback && obstacle.effect == "refused" ? "refused" : "blocked");
  }
  if (const auto& share = final_share(result)) page.plot(share->costs, result.memory_limit);
  page.write(path, outline(result.model.path));
}

void write_report(const std::string& path, const TargetSurvey& survey) {
  Page page(survey.model.path, "It " + headline_of(survey), "plain", "", "plain");
  page.tabulate(survey);
  page.write(path, outline(survey.model.path));
}

void write_report(const std::string& path, const Comparison& comparison, const std::string& tested_model) {
  const std::string verdict = !comparison.conclusive && comparison.match ? "Nothing was shown"
                              : comparison.match                         ? "The outputs match"
                              : comparison.first_bad ? "The first wrong layer is " + comparison.first_bad->layer.node
                                                     : "The outputs differ";
  Page page(tested_model, verdict,
            !comparison.match       ? "bad"
            : comparison.conclusive ? "good"
                                    : "mixed",
            to_text(comparison), "plain");
  page.plot(comparison);
  if (const auto& bad = comparison.first_bad) {
    for (const LayerName& layer : bad->layers) page.mark(layer.index, "wrong", bad->detail);
  }
  page.write(path, outline(tested_model));
}

void write_report(const std::string& path, const ConvertResult& result, const std::vector<LayerOutline>& source) {
  const bool is_partial =
      (result.fit && result.fit->layers_on_cpu > 0) || (result.compilation && !result.compilation->on_cpu.empty());
  std::string verdict = result.verified() ? "Converted and verified" : "Converted, not verified";
  if (result.matches() && !result.verified()) verdict = "Converted, but the import was not checked";
  if (is_partial) verdict += "; some layers stay on the CPU";
  Page page(result.source.path, result.failed() ? "The result failed verification" : verdict,
            result.failed()                    ? "bad"
            : is_partial || !result.verified() ? "mixed"
                                               : "good",
            to_text(result), "target");
  if (result.verification) page.plot(*result.verification);
  page.mark(result.rewritten);
  if (result.fit) {
    page.plot(result.fit->costs, std::nullopt);
    for (const int index : result.fit->on_cpu) page.mark(index, "cpu", "runs on the CPU");
    for (const LayerProblem& layer : result.fit->causes) page.mark(layer, "refused");
  }
  mark_vendors_findings(page, result, source);
  page.write(path, source);
}

void write_report(const std::string& path, const Error& refusal, const std::string& model,
                  const std::vector<LayerOutline>& source) {
  Page page(model, "Cannot be converted", "bad", to_text(refusal), "plain");
  for (const LayerProblem& layer : refusal.layers) page.mark(layer, "blocked");
  page.write(path, source);
}

}  // namespace opfit
