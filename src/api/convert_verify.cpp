#include <algorithm>
#include <cmath>

#include "api/avoid.h"
#include "api/comparer.h"
#include "api/conversion.h"
#include "verify/layers/side.h"

namespace opfit {
namespace {

// Users run a file with the runtime's optimisations on, so that run decides.
Comparison compare_as_deployed(Comparer& comparer, const VerifyOptions& options) {
  Comparison deployed = comparer.compare();
  if (deployed.match || deployed.first_bad || !options.on.empty() || !comparer.compare(false).match) return deployed;
  deployed.notes.push_back(
      fmt::format("The result is right with the runtime's optimisations off, so the fault is likely the runtime's. "
                  "If you run it that way, verify it that way: --on {}:reference",
                  comparer.tested_runtime().name));
  return deployed;
}

// Whether each output's usual error is within `least`, or within `spread` times the noise that the quantizer measured.
bool is_as_the_quantizer_found(const Comparison& errors, const ConvertResult& result, double spread, double least) {
  return std::ranges::all_of(errors.outputs, [&](const OutputDifference& output) {
    if (output.measure != "norm" || output.error <= least) return true;
    if (!result.quantization) return false;
    const auto noise = std::ranges::find(result.quantization->outputs, output.name, &NoiseLevel::name);
    return noise != result.quantization->outputs.end() && output.error <= spread * std::pow(10, -noise->decibels / 20);
  });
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

// The file must compute what the changed graph does. Where a model amplifies rounding, the engine and the runtime end
// as far from each other as each does from the source; the runtime must then be as near to the source as the engine,
// or be right on each layer alone.
Comparison compare_with_engine(Conversion& conversion, Comparer& comparer, const Subject& written,
                               const Comparison& errors) {
  constexpr size_t kCalibrationCalls = 2;
  constexpr double kSpread = 1.5;
  const bool is_calibrated = conversion.result.quantization.has_value();
  try {
    comparer.hold_to_engine(conversion.changed_graph ? std::move(*conversion.changed_graph) : written.raised.clone(),
                            is_calibrated ? kCalibrationCalls : SIZE_MAX);
  } catch (const Refusal&) {  // the engine lacks one of its ops, so the source must decide
    return comparer.compare();
  }
  Comparison found = comparer.compare();
  const bool has_data = !conversion.options.verify.data.sources.empty();
  const bool loss_is_known = is_calibrated || (conversion.quantize_mode == "dynamic" && has_data);
  if (found.match || found.first_bad || !loss_is_known || !conversion.result.loss->match) return found;
  const bool is_as_near = is_as_the_quantizer_found(errors, conversion.result, kSpread, limit_of(comparer.tolerance));
  if (!is_as_near && !(is_calibrated && comparer.each_layer_is_right())) return found;
  found = *conversion.result.loss;
  found.notes.push_back(fmt::format("The runtime rounds otherwise than the built-in engine, but {}.",
                                    is_as_near ? "ends as near to the source" : "each layer alone is right"));
  return found;
}

// Returns false where there is no layer to look for: the verdict is on the loss, or comes with its diagnosis.
bool compare_lossy(Conversion& conversion, Comparer& comparer, const Subject& source, const Subject& written) {
  constexpr double kSpread = 3;  // from one sample to another
  ConvertResult& result = conversion.result;
  const ConvertOptions& options = conversion.options;
  comparer.tolerance.precision = std::max(comparer.tolerance.precision, *conversion.lossy);
  const Comparison loss = comparer.loss(options.verify.tolerance);
  if (!loss.failure.empty()) {
    result.verification = loss;
    return true;
  }
  result.loss = loss;
  const Comparison errors = comparer.loss(kInfinity);
  // The quantizer measures its noise against opfit's own reading of the source, so a wrong reading would come on top.
  const bool is_explained = is_as_the_quantizer_found(errors, result, kSpread, limit_of(comparer.tolerance)) &&
                            (loss.match || result.quantization);
  result.verification = compare_with_engine(conversion, comparer, written, errors);
  if (!is_explained && !result.failed() && source.precision == Precision::full) {
    if (std::optional<Comparison> fault = fault_without_rounding(conversion)) {
      result.verification = std::move(fault);
      result.loss.reset();
      return false;
    }
  }

  const bool is_accepted = loss.match || options.calibration.max_drop;  // which is the user's own measure
  const bool ranges_suit_inputs =
      !result.quantization || conversion.calibration.count > 0 || !options.verify.data.sources.empty();
  if (!is_accepted && ranges_suit_inputs) {
    result.verification = loss;
    if (!options.force) result.command = command_that_keeps_accuracy(conversion);
    return false;
  }
  if (result.failed()) {
    // The engine leaves a dynamically quantized model's activations unrounded, so this gap is more loss.
    const bool is_rounding = conversion.quantize_mode == "dynamic" && !result.verification->first_bad;
    if (is_rounding && !options.force) result.command = command_that_keeps_accuracy(conversion);
    return result.command.empty();
  }
  result.verification->conclusive = is_accepted && loss.conclusive;
  result.verification->warnings = loss.warnings;
  if (!is_accepted) {
    result.warnings.emplace_back(
        "the loss is not known, since seeded inputs lie outside the saved ranges; give real ones with --data");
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
  const bool has_own_data = !conversion.options.verify.data.sources.empty();
  comparer.record(has_own_data ? CalibrationSamples() : conversion.calibration);
  std::optional<Comparison>& verification = conversion.result.verification;
  if (conversion.lossy) {
    if (!compare_lossy(conversion, comparer, reference, tested)) return;
  } else {
    verification = compare_as_deployed(comparer, checks);
  }
  if (conversion.result.failed() || checks.every_layer) diagnose(conversion, comparer);
  // Where the format has room for one entry point only, a note already names the others.
  if (!tested.siblings.empty())
    compare_further_entry_points(reference, tested, checks, conversion.lossy.has_value(), *verification);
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
