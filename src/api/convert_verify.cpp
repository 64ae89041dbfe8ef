#include <algorithm>
#include <cmath>

#include "api/avoid.h"
#include "api/comparer.h"
#include "api/conversion.h"
#include "verify/layers/side.h"

namespace opfit {
namespace {

// A file that is right only with the runtime's optimisations off has met a fault of that runtime, or its rounding.
Comparison compare_as_deployed(Comparer& comparer, const VerifyOptions& options) {
  Comparison deployed = comparer.compare();
  if (deployed.match || !options.on.empty()) return deployed;
  Comparison plain = comparer.compare(false);
  if (!plain.match) return deployed;
  plain.warnings.push_back(fmt::format(
      "the result is right only with the runtime's optimisations off; with them {}. `opfit compare` on it shows more",
      deployed.failure.empty() ? "its outputs differ" : deployed.failure));
  return plain;
}

// The reference becomes the engine's run of the changed model, on the same inputs.
Comparison compare_with_engine(Conversion& conversion, Comparer& comparer, const Subject& result) {
  const size_t own_inputs = conversion.bridge.inputs.size();
  const std::unique_ptr<Runner> engine =
      conversion.changed_graph
          ? engine_runner(std::move(*conversion.changed_graph), own_inputs)
          : with_hidden_state(comparer.host().load(result.path, {}), result.inputs_after(own_inputs));
  comparer.record_from(*engine, "the converted graph", comparer.trials());
  comparer.tolerance.precision = result.precision;
  return compare_as_deployed(comparer, conversion.options.verify);
}

// `loss`, where each output may also be off by `spread` times the noise that the quantizer measured, up to `most`.
Comparison allowing_for_noise(Comparison loss, const QuantizationReport& report, double spread, double most) {
  for (OutputDifference& output : loss.outputs) {
    const auto noise = std::ranges::find(report.outputs, output.name, &NoiseLevel::name);
    if (output.match || noise == report.outputs.end() || output.measure != "norm") continue;
    output.limit = std::max(output.limit, std::min(spread * std::pow(10, -noise->decibels / 20), most));
    output.match = output.error <= output.limit;
  }
  loss.match = loss.failure.empty() && std::ranges::all_of(loss.outputs, &OutputDifference::match);
  return loss;
}

// The quantizer measures its noise against opfit's own reading of the source, so a wrong reading would come on top.
bool is_as_the_quantizer_found(const Comparison& loss, const QuantizationReport& report) {
  constexpr double kSpread = 3;  // from one sample to another
  return allowing_for_noise(loss, report, kSpread, kInfinity).match;
}

// Where a model amplifies rounding, the engine and the runtime end as far from each other as each does from the source.
std::optional<Comparison> as_near_as_reported(const Comparison& loss, const QuantizationReport& report) {
  constexpr double kSpread = 1.5;
  constexpr double kMost = 1.0 / 3;
  Comparison judged = allowing_for_noise(loss, report, kSpread, kMost);
  if (!judged.match) return std::nullopt;
  judged.notes.emplace_back("The runtime rounds otherwise than the built-in engine, but ends as near to the source.");
  return judged;
}

// The same conversion in full precision, if that is far from the source as well.
std::optional<Comparison> fault_without_rounding(const Conversion& lossy) try {
  constexpr double kFar = 0.05;
  const ScratchFolder folder;
  ConvertOptions options{.model = lossy.options.model,
                         .output = folder.path() / lossy.output.filename(),
                         .target = lossy.options.target,
                         .edit = lossy.options.edit,
                         .avoid = lossy.options.avoid,
                         .opset = lossy.options.opset,
                         .verify = verify_options(lossy.options)};
  options.edit.io_type.clear();
  options.verify.tolerance = std::max(options.verify.tolerance.value_or(0), kFar);

  Conversion control(options);
  if (auto& objection = control.fitting.lowering.objection; objection && control.target.quantization.required) {
    objection = [&](const Node& node) { return objection_once_quantized(control.target, node); };
  }
  run_steps(control);
  StagedFiles files(control.output);
  write_and_verify(control, files);
  if (!control.result.failed() || !control.result.verification->failure.empty()) return std::nullopt;

  Comparison fault = *control.result.verification;
  if (fault.first_bad) fault.first_bad->avoid.clear();  // a command for the scratch file
  fault.notes.emplace_back("This difference was found without the change of precision, so it is not rounding.");
  return fault;
} catch (const Refusal&) {
  return std::nullopt;
}

// Returns false if the conversion is wrong even in full precision.
bool compare_lossy(Conversion& conversion, Comparer& comparer, const Subject& source, const Subject& written) {
  ConvertResult& result = conversion.result;
  comparer.tolerance.precision = std::max(comparer.tolerance.precision, *conversion.lossy);
  const Comparison against_source = comparer.compare();
  try {
    result.verification = compare_with_engine(conversion, comparer, written);
  } catch (const Refusal&) {  // the engine lacks one of its ops, so the source must decide
    result.verification = against_source;
    return true;
  }

  if (result.failed() && result.quantization) {
    if (std::optional<Comparison> near = as_near_as_reported(against_source, *result.quantization))
      result.verification = std::move(near);
  }
  const bool is_explained =
      against_source.match || (result.quantization && is_as_the_quantizer_found(against_source, *result.quantization));
  if (!is_explained && !result.failed() && source.precision == Precision::full) {
    if (std::optional<Comparison> fault = fault_without_rounding(conversion)) {
      result.verification = std::move(fault);
      return false;
    }
  }
  if (!against_source.failure.empty() || result.quantization) return true;  // which has its own measure of the loss
  result.loss = against_source;
  if (!against_source.match) {
    result.warnings.emplace_back("the change of precision moves the outputs far; check the accuracy on real data");
  }
  return true;
}

void diagnose(Conversion& conversion, Comparer& comparer) {
  Provenance provenance;
  for (const Node* node : conversion.model.graph.nodes()) {
    Strings& names = provenance.emplace_back();
    for (const auto& layer : node->sources) names.push_back(layer->name);
  }
  Comparison& verification = *conversion.result.verification;
  comparer.diagnose(verification, provenance);
  const bool is_cheap_to_redo = conversion.options.calibration.sources.empty();
  if (verification.first_bad && is_cheap_to_redo) suggest_avoiding(*verification.first_bad, conversion.options);
}

void compare_with(Conversion& conversion, const Subject& reference, const Subject& tested,
                  const VerifyOptions& checks) {
  Comparer comparer(reference, tested, conversion.bridge, checks);
  comparer.record();
  if (conversion.lossy) {
    if (!compare_lossy(conversion, comparer, reference, tested)) return;  // which comes with its diagnosis
  } else {
    conversion.result.verification = compare_as_deployed(comparer, checks);
  }
  if (conversion.result.failed() || checks.every_layer) diagnose(conversion, comparer);
}

// On the runtime that the target names, or on the format's own where that one is not installed.
void compare_on_target(Conversion& conversion, const Subject& reference, const Subject& tested) {
  const VerifyOptions asked = verify_options(conversion.options);
  const Profile& target = conversion.target;
  if (asked.on.empty() && !target.runtime.empty()) {
    VerifyOptions aimed = asked;
    aimed.on = target.runtime;
    try {
      return compare_with(conversion, reference, tested, aimed);
    } catch (const MissingRuntime& cause) {
      conversion.result.warnings.push_back(
          fmt::format("the result was not run on {}, because {}", target.runtime, cause.what()));
    }
  }
  compare_with(conversion, reference, tested, asked);
}

}  // namespace

VerifyOptions verify_options(const ConvertOptions& options) {
  VerifyOptions checks = options.verify;
  if (checks.data.sources.empty() && !options.calibration.sources.empty()) {  // noise would fall outside the ranges
    checks.data.sources = options.calibration.sources;
    checks.samples = std::min(checks.samples, 2);
  }
  return checks;
}

void verify(Conversion& conversion, const Path& written) {
  const ConvertOptions& options = conversion.options;
  ConvertResult& result = conversion.result;
  std::optional<ScratchFolder> folder;
  Path source = options.model;
  if (conversion.edited_source) source = write_piece(*conversion.edited_source, folder.emplace().path(), source);
  const Subject reference = study(source, conversion.fixed_shapes);
  const Subject tested = study(written);

  try {
    compare_on_target(conversion, reference, tested);
  } catch (const Refusal& cause) {
    if (!options.verify.on.empty() || !options.verify.against.empty()) throw;
    result.warnings.push_back(fmt::format("the result is not verified, because {}", cause.what()));
  }
  for (std::optional<Comparison>* comparison : {&result.verification, &result.loss}) {
    if (!*comparison) continue;
    (*comparison)->tested.model = conversion.output.string();
    std::string& name = (*comparison)->reference.model;
    if (conversion.edited_source && name == source.string()) name = options.model + ", edited alike";
  }
}

}  // namespace opfit
