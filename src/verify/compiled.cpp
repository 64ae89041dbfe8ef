#include "verify/compiled.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/formats.h"
#include "support/platform/scratch.h"
#include "verify/comparer.h"
#include "verify/generation.h"
#include "verify/layers/model_on_runtime.h"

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
bool is_within_quantization_noise(const Comparison& errors, const std::optional<QuantizationReport>& report,
                                  double spread, double least) {
  return std::ranges::all_of(errors.outputs, [&](const OutputDifference& output) {
    if (output.measure != "norm" || output.error <= least) return true;
    if (!report) return false;
    const auto noise = std::ranges::find(report->outputs, output.name, &NoiseLevel::name);
    return noise != report->outputs.end() && output.error <= spread * std::pow(10, -noise->decibels / 20);
  });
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

// An edited source is written into `folder`, if its format can be written.
ModelUnderTest load_reference(const Reference& reference, const Path& source, std::optional<ScratchFolder>& folder) {
  const std::optional<Model>& edited = reference.edited;
  if (!edited) return load_for_test(source, reference.shapes);
  if (format_of(edited->origin).exporter)
    return load_for_test(write_subgraph(*edited, folder.emplace().path(), source), reference.shapes);
  NamedTensors frozen;
  for (const FrozenInput& input : reference.frozen) frozen.push_back({input.input, input.value});
  return edited_for_test(source, edited->clone(), std::move(frozen));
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
    constexpr double kSpread = 3;  // from one sample to another
    comparer.tolerance.precision = std::max(comparer.tolerance.precision, precision);
    const Comparison loss = comparer.loss(task_.checks.tolerance);
    if (!loss.failure.empty()) {
      result_.comparison = loss;
      return true;
    }
    result_.loss = loss;
    const Comparison errors = comparer.loss(kInfinity);
    // The quantizer measures its noise against the imported graph, so an error in importing would come on top of it.
    const bool is_explained =
        is_within_quantization_noise(errors, compiled_.quantization, kSpread, limit_of(comparer.tolerance)) &&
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
    constexpr double kSpread = 1.5;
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
        is_within_quantization_noise(errors, compiled_.quantization, kSpread, limit_of(comparer.tolerance));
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

// Under the names that the user knows, and not those of temporary files.
void name_sides(Comparison& comparison, const Compiled& compiled, const ModelUnderTest& reference,
                const VerifyTask& task) {
  comparison.tested.model = task.output;
  std::string& name = comparison.reference.model;
  if (compiled.reference.edited && name == reference.path.string()) name = task.source.string() + ", edited alike";
}

// Two sets of integer kernels may end as far from each other as each does from the source. So it is enough that the
// simulator ends as near to the source as the quantizer foresaw.
std::optional<Comparison> loss_if_as_foreseen(Comparer& comparer, const Compiled& compiled, const VerifyTask& task) {
  constexpr double kSpread = 1.5;
  if (!compiled.quantization) return std::nullopt;
  const Comparison loss = comparer.loss(task.checks.tolerance);
  const bool is_near =
      loss.match && is_within_quantization_noise(comparer.loss(kInfinity), compiled.quantization, kSpread, 0);
  return is_near ? std::optional(loss) : std::nullopt;
}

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

Comparison verify_on_simulator(const Compiled& compiled, const Path& written, const VerifyTask& task,
                               std::unique_ptr<InferenceSession> simulator) {
  constexpr int kUsualCalls = 4;  // one can take a minute
  const ModelUnderTest tested = load_for_test(written);
  // Where the caches changed their form, the source takes other inputs, so the file is compared with itself.
  const bool keeps_ports = compiled.cache_form == CacheForm::keep;
  VerifyOptions checks = for_single_calls(task.checks, tested, {task.source});
  if (!task.has_own_data || checks.samples == VerifyOptions().samples) checks.samples = kUsualCalls;
  checks.host.via.clear();
  checks.every_layer = false;
  CalibrationSamples calibration =
      task.has_own_data || !keeps_ports ? CalibrationSamples() : compiled.calibration_samples;
  calibration.count = std::min<size_t>(calibration.count, checks.samples);

  std::optional<ScratchFolder> folder;
  const ModelUnderTest reference =
      keeps_ports ? load_reference(compiled.reference, task.source, folder) : load_for_test(written);
  const IoMap io_map = keeps_ports ? compiled.io_map : IoMap::identity(tested.imported.graph);
  Comparer comparer(reference, tested, io_map, checks);
  comparer.are_files_known_to_agree = true;
  const bool is_compiled = simulator != nullptr;
  comparer.use_loaded(std::move(simulator));
  comparer.record(calibration);
  comparer.keep_first_calls(std::max(checks.samples, kUsualCalls));

  std::optional<Comparison> found = is_compiled ? loss_if_as_foreseen(comparer, compiled, task) : std::nullopt;
  if (!found) {
    const auto refer_to_result = [&] {
      if_it_runs([&] {
        comparer.use_engine_as_reference(tested.imported.clone(), SIZE_MAX);
        return true;
      });
    };
    if (compiled.lossy) refer_to_result();
    found = comparer.compare();
    if (!found->match) {
      if (!compiled.lossy) refer_to_result();  // the layers of one file need no pairing
      comparer.diagnose(*found);
      if (found->first_bad && task.command_that_avoids)
        found->first_bad->avoid = task.command_that_avoids(*found->first_bad);
    }
  }
  name_sides(*found, compiled, reference, task);
  return *std::move(found);
}

}  // namespace opfit
