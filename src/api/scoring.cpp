#include "api/scoring.h"

#include <algorithm>
#include <cmath>

#include "data/numbers.h"
#include "quantize/plan.h"
#include "support/platform/process.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr size_t kLayersMeasured = 48;

double last_number(std::string_view printed, const std::string& command) {
  constexpr std::string_view kSeparators = " \t\r\n=:,;%()[]{}\"'";
  for (size_t end = printed.size(); end > 0;) {
    const size_t start = printed.find_last_of(kSeparators, end - 1) + 1;
    std::string_view word = printed.substr(start, end - start);
    word = word.substr(0, word.find_last_not_of(".!") + 1);
    end = start == 0 ? 0 : start - 1;
    if (!stands_for_number(word)) continue;
    const bool follows_comma = start > 1 && printed[start - 1] == ',' && parse_integer(printed.substr(start - 2, 1));
    if (follows_comma && parse_integer(word)) {
      bad_input("the --score command printed digits after a comma; print the score as in 0.75: {}", command);
    }
    const std::optional<double> number = parse_number(word);
    if (number && std::isfinite(*number)) return *number;
    bad_input("the --score command printed no number as its score, but \"{}\": {}", word.substr(0, 40), command);
  }
  bad_input("the --score command printed no number: {}", command);
}

double run_score_command(std::string command, const std::string& path, std::optional<double> timeout) {
  constexpr double kDefaultSeconds = 24 * 3600;  // it may evaluate a whole data set
  const double seconds = timeout.value_or(kDefaultSeconds);
  if (!(seconds > 0)) bad_input("--timeout takes a number of seconds above 0");
  if (command.find("{}") == std::string::npos) bad_input("the --score command needs {{}} where the model's path goes");
  const std::string word = shell_word(path);
  for (size_t at = 0; (at = command.find("{}", at)) != std::string::npos; at += word.size())
    command.replace(at, 2, word);

  const CommandResult result = run_program(shell_command(command), seconds, {.is_interactive = true});
  if (result.timed_out) {
    bad_input("the --score command did not end in {:g} s (--timeout sets the limit): {}", seconds, command);
  }
  if (result.status != 0) bad_input("the --score command failed with status {}: {}", result.status, command);
  return last_number(result.printed, command);
}

// Of the file that this graph would become.
double score_of(const Conversion& conversion, Graph graph) {
  Model model = conversion.model.clone();
  model.graph = std::move(graph);
  set_io_type(conversion, model);
  conversion.block_on(legalize_and_lower(model, conversion.format, conversion.legalizing).blocked);
  const ScratchFolder folder;
  StagedFiles files(folder.path() / Path(conversion.output).filename());
  conversion.format.exporter->write(model, files);
  const std::string path = files.commit()[0].string();
  const CalibrationOptions& options = conversion.options.calibration;
  return options.score ? options.score(path)
                       : run_score_command(options.score_command, path, conversion.options.verify.host.timeout);
}

// Whether lifting the first `count` layers takes every convolution and matrix product or, without those, every layer.
bool leaves_no_work(std::span<const LayerCost> layers, size_t count) {
  const auto multiplies = [](const LayerCost& layer) { return is_product(*layer.node); };
  return count == layers.size() ||
         (std::ranges::any_of(layers, multiplies) && std::ranges::none_of(layers.subspan(count), multiplies));
}

}  // namespace

Quantizer::Lifted lift_until_accurate(Conversion& conversion, const Quantizer& quantizer, const Scheme& scheme) {
  const std::optional<double>& max_drop = conversion.options.calibration.max_drop;
  if (!max_drop) return {};
  QuantizationReport& report = *conversion.result.quantization;
  Graph unquantized = conversion.model.graph.clone();
  quantizer.split_outputs(unquantized);
  report.float_score = score_of(conversion, std::move(unquantized));

  double latest = 0;
  const auto holds = [&](const Quantizer::Lifted& lifted) {
    Graph graph = quantizer.quantized(lifted);
    quantizer.split_outputs(graph);
    latest = score_of(conversion, std::move(graph));
    const bool is_enough = *report.float_score - latest <= *max_drop;
    if (is_enough) report.score = latest;
    return is_enough;
  };
  if (holds({})) return {};

  const std::vector<LayerCost> layers = quantizer.costliest_layers(kLayersMeasured, true);
  const auto list_as_lifted = [&](size_t count, Width width) {
    for (const LayerCost& layer : std::span(layers).first(count))
      report.lifted.push_back(fmt::format("{} ({})", Problem::at(*layer.node, {}).layer.name, width));
  };
  for (const Width width : scheme.wider_widths()) {
    const auto first = [&](size_t count) {
      Quantizer::Lifted lifted;
      for (const LayerCost& layer : std::span(layers).first(count)) lifted[layer.node] = width;
      return lifted;
    };
    size_t too_few = 0;
    size_t enough = std::min<size_t>(1, layers.size());
    for (; too_few < layers.size() && !holds(first(enough)); enough = std::min(2 * enough, layers.size()))
      too_few = enough;
    if (too_few == layers.size()) continue;
    while (enough - too_few > 1) {
      const size_t middle = (too_few + enough) / 2;
      (holds(first(middle)) ? enough : too_few) = middle;
    }
    if (width == Width::float32 && leaves_no_work(layers, enough)) break;
    list_as_lifted(enough, width);
    return first(enough);
  }
  // With the work in float, rounding what lies between would only lose accuracy and time.
  if (scheme.float_allowed && holds(quantizer.all_in_float())) {
    list_as_lifted(layers.size(), Width::float32);
    return quantizer.all_in_float();
  }
  decline("the score falls from {:g} to {:g}, by more than {:g}, even with all that {} allows. Nothing was written",
          *report.float_score, latest, *max_drop, conversion.target.name);
}

}  // namespace opfit
