#include "verify/compiled.h"

#include <algorithm>
#include <utility>

#include "formats/formats.h"
#include "verify/against_source.h"
#include "verify/comparer.h"
#include "verify/generation.h"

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

// The comparison of the same conversion in full precision, if that is far from the source as well.
std::optional<Comparison> fault_without_rounding(const VerifyTask& task) try {
  constexpr double kFar = 0.05;
  if (!task.compare_in_full_precision) return std::nullopt;
  VerifyOptions checks = task.checks;
  checks.tolerance = std::max(checks.tolerance.value_or(0), kFar);
  std::optional<Comparison> fault = task.compare_in_full_precision(checks);
  if (!fault || fault->match || !fault->failure.empty()) return std::nullopt;
  fault->notes.emplace_back("This difference was found without the change of precision, so it is not rounding.");
  return fault;
} catch (const Refusal&) {
  return std::nullopt;
}

Provenance provenance_of(const Graph& graph) {
  Provenance provenance;
  for (const Node* node : graph.nodes()) {
    Strings& names = provenance.emplace_back();
    for (const auto& layer : node->sources) names.push_back(layer->name);
  }
  return provenance;
}

class Verifier {
 public:
  Verifier(Compiled& compiled, const ModelUnderTest& reference, const ModelUnderTest& tested, const VerifyTask& task)
      : compiled_(compiled), reference_(reference), tested_(tested), task_(task) {}

  Verification run() && {
    try {
      compare_on_target();
    } catch (const Refusal& cause) {
      if (!task_.checks.on.empty() || !task_.checks.against.empty()) throw;
      result_.warnings.push_back(fmt::format("the result is not verified, because {}", cause.what()));
    }
    return std::move(result_);
  }

 private:
  // On the runtime that the target names, or on the format's own where that one is not installed.
  void compare_on_target() {
    if (task_.checks.on.empty() && !task_.target_runtime.empty()) {
      VerifyOptions on_target = task_.checks;
      on_target.on = task_.target_runtime;
      try {
        return compare(on_target);
      } catch (const MissingRuntime& cause) {
        result_.warnings.push_back(
            fmt::format("the result was not run on {}, because {}", task_.target_runtime, cause.what()));
      }
    }
    compare(task_.checks);
  }

  void compare(const VerifyOptions& checks) {
    VerifyOptions for_text = checks;
    // A quantizer fits the text that it was calibrated on, so that text would hide some of the loss.
    if (!task_.has_own_data) for_text.data = TextData{checks.data}.without_text();
    const auto decoders = GenerationComparer::between(reference_, tested_, for_text, {task_.source});
    const bool keeps_ports = compiled_.cache_form == CacheForm::keep;
    const bool must_generate = decoders && (compiled_.lossy || !keeps_ports || !decoders->suits_single_calls());
    if (must_generate && compare_by_generating(*decoders)) return;
    require(keeps_ports, "its caches have another form than the source's, and it is no decoder that opfit can run");
    compare_single_calls(for_single_calls(checks, tested_, {task_.source}));
    if (decoders && !must_generate) decoders->add_to(*result_.comparison);
  }

  // Returns false, having judged nothing, if the model is no decoder after all.
  bool compare_by_generating(GenerationComparer& decoders) {
    if (!decoders.record(compiled_.lossy.has_value())) return false;
    if (!compiled_.lossy) {
      result_.comparison = decoders.compare();
      return true;
    }
    const Comparison loss = decoders.loss(compiled_.core_model);
    result_.comparison = loss;
    if (!loss.failure.empty()) return true;
    result_.loss = loss;
    if (!loss.match && !task_.accepts_any_loss) {
      look_for_remedy();
      return true;
    }
    result_.comparison = decoders.trace_conversion(std::exchange(compiled_.core_model, std::nullopt));
    result_.comparison->conclusive = loss.conclusive;
    result_.comparison->warnings = loss.warnings;
    return true;
  }

  void compare_single_calls(const VerifyOptions& checks) {
    Comparer comparer(reference_, tested_, compiled_.io_map, checks);
    comparer.record(task_.has_own_data ? CalibrationSamples() : compiled_.calibration_samples);
    if (compiled_.lossy) {
      if (!compare_lossy(comparer, *compiled_.lossy)) return;
    } else {
      result_.comparison = compare_as_deployed(comparer, checks);
    }
    Comparison& comparison = *result_.comparison;
    if (!comparison.match || checks.every_layer) {
      comparer.diagnose(comparison, provenance_of(compiled_.model.graph));
      if (comparison.first_bad && task_.command_that_avoids)
        comparison.first_bad->avoid = task_.command_that_avoids(*comparison.first_bad);
    }
    // Where the format has room for one entry point only, a note already names the others.
    if (!tested_.entry_points.empty())
      compare_further_entry_points(reference_, tested_, checks, compiled_.lossy.has_value(), comparison);
  }

  // Returns false where there is no bad layer to look for: the loss was too large, or the fault is already explained.
  bool compare_lossy(Comparer& comparer, Precision precision) {
    comparer.tolerance.precision = std::max(comparer.tolerance.precision, precision);
    const Comparison loss = comparer.loss(task_.checks.tolerance);
    if (!loss.failure.empty()) {
      result_.comparison = loss;
      return true;
    }
    result_.loss = loss;
    const Comparison errors = comparer.loss(kInfinity);
    // The quantizer measures its noise against the imported graph, so an error in importing would come on top of it.
    const bool is_explained = is_within_quantization_noise(errors, compiled_.quantization, kSpreadOverSamples,
                                                           limit_of(comparer.tolerance)) &&
                              (loss.match || compiled_.quantization);
    result_.comparison = compare_with_engine(comparer, loss, errors);
    if (!is_explained && !result_.failed() && reference_.precision == Precision::full) {
      if (std::optional<Comparison> fault = fault_without_rounding(task_)) {
        result_.comparison = std::move(fault);
        result_.loss.reset();
        return false;
      }
    }
    return judge_loss(loss);
  }

  // The file must compute what the compiled graph does. Where a model amplifies rounding, the engine and the runtime
  // end as far from each other as each does from the source. The runtime must then be as near to the source as the
  // engine is, or be right on each layer alone.
  Comparison compare_with_engine(Comparer& comparer, const Comparison& loss, const Comparison& errors) {
    constexpr size_t kCalibrationCalls = 2;
    const bool was_calibrated = compiled_.quantization.has_value();
    try {
      comparer.use_engine_as_reference(
          compiled_.core_model ? std::move(*compiled_.core_model) : tested_.imported.clone(),
          was_calibrated ? kCalibrationCalls : SIZE_MAX);
    } catch (const Refusal&) {  // the engine lacks one of its ops, so the source must decide
      return comparer.compare();
    }
    Comparison found = comparer.compare();
    const bool loss_is_known = was_calibrated || (is_weight_only(compiled_.quantize) && task_.has_own_data);
    if (found.match || found.first_bad || !loss_is_known || !loss.match) return found;
    const bool is_as_near =
        is_within_quantization_noise(errors, compiled_.quantization, kSpreadOverKernels, limit_of(comparer.tolerance));
    if (!is_as_near && !(was_calibrated && comparer.each_layer_is_right())) return found;
    found = loss;
    found.notes.push_back(fmt::format("The runtime rounds otherwise than the built-in engine, but {}.",
                                      is_as_near ? "ends as near to the source" : "each layer alone is right"));
    return found;
  }

  // Returns as compare_lossy does.
  bool judge_loss(const Comparison& loss) {
    const bool is_accepted = loss.match || task_.accepts_any_loss;
    const bool ranges_suit_inputs =
        !compiled_.quantization || compiled_.calibration_samples.count > 0 || task_.has_own_data;
    if (!is_accepted && ranges_suit_inputs) {
      result_.comparison = loss;
      look_for_remedy();
      return false;
    }
    if (result_.failed()) {
      // A runtime may round the activations that the engine leaves in float, so this gap is more loss.
      if (is_weight_only(compiled_.quantize) && !result_.comparison->first_bad) look_for_remedy();
      return result_.command.empty();
    }
    result_.comparison->conclusive = is_accepted && loss.conclusive;
    result_.comparison->warnings = loss.warnings;
    if (!is_accepted) {
      result_.warnings.emplace_back(
          "the loss is not known, since seeded inputs lie outside the saved ranges; give real ones with --data");
    }
    return true;
  }

  void look_for_remedy() {
    if (task_.command_that_keeps_accuracy) result_.command = task_.command_that_keeps_accuracy();
  }

  Compiled& compiled_;
  const ModelUnderTest& reference_;
  const ModelUnderTest& tested_;
  const VerifyTask& task_;
  Verification result_;
};

}  // namespace

Verification verify(Compiled& compiled, const Path& written, const VerifyTask& task) {
  if (const Format* format = format_for_extension(written); format && !format->importer) {
    return {
        .warnings = {fmt::format("the result is not verified, because opfit does not read {} files", format->dialect)}};
  }
  std::optional<ScratchFolder> folder;
  const ModelUnderTest reference = load_reference(compiled.reference, task.source, folder);
  const ModelUnderTest tested = load_for_test(written);

  Verification result = Verifier(compiled, reference, tested, task).run();
  for (std::optional<Comparison>* comparison : {&result.comparison, &result.loss}) {
    if (*comparison) name_sides(**comparison, compiled, reference, task);
  }
  return result;
}

}  // namespace opfit
