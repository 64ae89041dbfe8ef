#include "api/comparer.h"

#include <algorithm>

#include "api/arguments.h"
#include "graph/words.h"
#include "verify/process.h"
#include "verify/seeded_sites.h"

namespace opfit {
namespace {

constexpr double kUnrelated = 1;  // the relative error of an output of zeros
constexpr const char* kMeasures[] = {"largest", "norm", "unequal", "rows", "type"};

std::string stand_in_note(const Subject& subject, const Refusal& cause) {
  return fmt::format("The built-in engine ran {}, because {}", subject.path.filename().string(), cause.what());
}

Strings trial_names(const Trials& trials) {
  Strings names;
  for (const Trial& trial : trials) {
    if (names.empty() || names.back() != trial.name) names.push_back(trial.name);
  }
  return names;
}

void doubt_blank_outputs(const Trials& trials, const std::vector<OutputSpec>& outputs, Comparison& comparison) {
  const size_t count = comparison.outputs.size();  // without those that are state
  Strings names;
  for (size_t i = 0; i < count; ++i) {
    Tensors runs;
    for (const Trial& trial : trials) runs.push_back(trial.expected.at(i));
    if (is_blank(runs, outputs[i].quantization)) names.push_back(fmt::format("\"{}\"", outputs[i].name));
  }
  comparison.conclusive = comparison.conclusive && names.size() < count;
  if (names.empty()) return;
  comparison.warnings.push_back(
      fmt::format("these inputs show nothing of {}, which they leave empty or constant; give real ones with --data",
                  join(names, ", ")));
}

bool all_match(const Comparison& comparison) {
  return std::all_of(comparison.outputs.begin(), comparison.outputs.end(), [](const auto& each) { return each.match; });
}

}  // namespace

void check_options(const VerifyOptions& options, Dialect reference, Dialect tested) {
  for (const auto& [name, format] : {std::pair(options.against, reference), std::pair(options.on, tested)}) {
    if (name.empty() || Runtime::parse(name, false).reads(format)) continue;
    bad_input("{} does not read {} files; convert the model first, or use {}", name, format,
              Runtime::own(format, false).name);
  }
  if (options.tolerance && !(*options.tolerance >= 0)) bad_input("--tolerance cannot be negative");
  if (!options.host.via.empty() && !options.on.empty() && Runtime::parse(options.on, false).is_builtin()) {
    bad_input("the built-in engine runs only on this machine; with --via, name a vendor's runtime");
  }
  if (options.samples < 1) bad_input("--samples must be at least 1");
  if (options.data.sources.empty() && !options.data.prepare.empty()) bad_input("--prepare needs --data");
}

Comparer::Comparer(const Subject& reference, const Subject& tested, const Bridge& bridge, const VerifyOptions& options)
    : tolerance{std::max(reference.precision, tested.precision), reference.has_real_numbers, options.tolerance},
      reference_(reference),
      tested_(tested),
      bridge_(&bridge),
      identity_(Bridge::identity(bridge.inputs.size(), bridge.outputs.size())),
      outputs_(reference.outputs),
      options_(options),
      host_(make_host(options.host)),
      local_host_(make_host({.timeout = options.host.timeout})) {
  recorded_.reference.model = reference.path.string();
  recorded_.tested.model = tested.path.string();
  recorded_.notes = bridge.notes;
  for (const std::string& sibling : tested.siblings) {
    recorded_.warnings.push_back(fmt::format("the further entry point \"{}\" was not run", sibling));
  }
}

std::unique_ptr<Runner> Comparer::load(Host& host, const Subject& subject, const Runtime& runtime) {
  return with_hidden_state(host.load(subject.path, runtime), subject.inputs_after(bridge_->inputs.size()));
}

// Data is for the tested model. Where only its layout or type changed, data for the reference serves too.
void Comparer::read_samples() {
  const auto read_for = [&](const Subject& subject) {
    const InputSpecs inputs(subject.inputs.begin(), subject.inputs.begin() + std::ssize(bridge_->inputs));
    samples_ = std::make_unique<Samples>(inputs, options_.data.sources, options_.data.prepare);
  };
  try {
    read_for(tested_);
  } catch (const BadInput& for_tested) {
    try {
      read_for(reference_);
    } catch (const BadInput&) {
      throw for_tested;
    }
    samples_suit_reference_ = true;
  }
}

void Comparer::record_on(const Runtime& runtime) {
  const std::unique_ptr<Runner> runner = load(host_here(), reference_, runtime);
  const bool has_state = reference_.has_hidden_state() || reference_.inputs.size() != tested_.inputs.size();
  if (samples_) {
    const size_t count = std::min<size_t>(samples_->size(), options_.samples);
    trials_ = trials_on(*samples_, std::max<size_t>(count, has_state ? kCallsWithState : 1), samples_suit_reference_,
                        *runner, *bridge_);
    recorded_.inputs = samples_->notes();
    if (count < samples_->size())
      recorded_.inputs.push_back(fmt::format("the first {} were used; --samples sets that", count));
  } else {
    trials_ = seeded_trials(reference_, *runner, *bridge_, has_state);
    const std::string on = options_.on.empty() ? "" : Runtime::parse(options_.on, false).name;
    const bool can_resize = on != "tflite-micro" && (on != "tvm" || tested_.format() != Dialect::tflite);
    if (!can_resize && trials_.back().name != trials_.front().name) trials_.pop_back();  // the second size
    if (&reference_ == &tested_ && !has_state) {
      if (auto negated = negated_trial(trials_.front(), *runner, *bridge_))
        trials_.insert(trials_.begin() + 1, *negated);
    }
    recorded_.inputs = {join(trial_names(trials_), "; ")};
  }
  if (has_state) recorded_.inputs.emplace_back("state is carried from call to call");
  recorded_.reference.runtime = runner->description();
  reference_runtime_ = runtime;
  const Tensors& first = trials_.front().expected;
  if (std::any_of(first.begin(), first.end(), has_nan)) {
    recorded_.warnings.emplace_back(
        "the reference gives NaN on these inputs, so they show little; give real ones with --data");
  }
}

void Comparer::record() {
  if (!options_.data.sources.empty()) read_samples();
  if (!options_.against.empty()) return record_on(Runtime::parse(options_.against, true));
  try {
    record_on(Runtime::own(reference_.format(), true));
  } catch (const Refusal& cause) {
    own_runtime_failed_ = true;
    try {
      record_on({});
    } catch (const Refusal&) {
      if (dynamic_cast<const MissingRuntime*>(&cause)) throw;
      throw cause;
    }
    recorded_.notes.push_back(stand_in_note(reference_, cause));
  }
}

void Comparer::record_from(Runner& runner, const std::string& name, const Trials& inputs) {
  Trials trials = inputs;
  for (Trial& trial : trials) {
    if (trial.resets) runner.reset();
    trial.expected = runner.run(trial.inputs);
  }
  trials_ = std::move(trials);
  if (!trials_.empty() && trials_[0].expected.size() != outputs_.size()) {  // an output was split
    outputs_ = tested_.outputs;
    identity_ = Bridge::identity(identity_.inputs.size(), outputs_.size());
  }
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].quantization = tested_.outputs.at(i).quantization;
  bridge_ = &identity_;
  reference_runtime_.reset();
  recorded_.reference = {name, runner.description()};
}

std::unique_ptr<Runner> Comparer::load_tested(bool with_optimisations, Comparison& comparison) {
  const auto load_on = [&](const Runtime& runtime) {
    if (with_optimisations) tested_runtime_ = runtime;
    return load(host_, tested_, runtime);
  };
  if (!options_.on.empty()) return load_on(Runtime::parse(options_.on, !with_optimisations));
  try {
    return load_on(Runtime::own(tested_.format(), !with_optimisations));
  } catch (const Refusal& cause) {
    if (!options_.host.via.empty()) throw;  // the engine here cannot speak for the device
    // A file that its runtime turns down is at fault, unless that runtime turned down the reference as well.
    // No runtime loads sparse layers, which is no excuse for a file that has none.
    const bool is_excused = own_runtime_failed_ && tested_.format() == reference_.format() &&
                            has_sparse_input(tested_.raised.graph) == has_sparse_input(reference_.raised.graph);
    if (!is_excused && !dynamic_cast<const MissingRuntime*>(&cause)) throw;
    comparison.notes.push_back(stand_in_note(tested_, cause));
    return load_on({});
  }
}

Comparison Comparer::compare(bool with_optimisations) {
  Comparison comparison = recorded_;
  comparison.samples = std::ssize(trials_);
  try {
    const std::unique_ptr<Runner> runner = load_tested(with_optimisations, comparison);
    comparison.tested.runtime = runner->description();
    const auto worst = worst_differences(trials_, *runner, *bridge_, outputs_, tolerance);
    for (size_t i = 0; i < worst.size(); ++i) {
      const auto& [found, trial] = worst[i];
      if (with_optimisations && !found.is_within()) worst_trial_ = trial;
      comparison.outputs.push_back({outputs_[i].name, found.is_within(), kMeasures[static_cast<int>(found.measure)],
                                    found.error, found.limit, found.largest, trials_[trial].name, found.detail});
    }
  } catch (const MissingRuntime&) {
    throw;
  } catch (const Blocked&) {  // the engine's limit, not the file's fault
    throw;
  } catch (const Refusal& failure) {
    comparison.failure = failure.what();
    tested_hangs_ = tested_hangs_ || dynamic_cast<const Hang*>(&failure) != nullptr;
    return comparison;
  }
  if (!all_match(comparison)) widen_to_runtime_noise(comparison);
  comparison.match = all_match(comparison);
  if (comparison.match) doubt_blank_outputs(trials_, outputs_, comparison);
  return comparison;
}

// Some quantized models amplify rounding. They may differ by twice what LiteRT's own two sets of kernels do.
void Comparer::widen_to_runtime_noise(Comparison& comparison) {
  const bool applies = reference_.precision == Precision::quantized && !tolerance.limit && reference_runtime_ &&
                       reference_runtime_->name == "litert" && reference_.path != tested_.path;
  if (!applies) return;
  Trials own = trials_;
  for (Trial& trial : own) trial.inputs = trial.reference_inputs;
  double noise = 0;
  try {
    const std::unique_ptr<Runner> runner = load(host_here(), reference_, {"litert", !reference_runtime_->reference});
    for (const auto& [found, sample] : worst_differences(own, *runner, identity_, outputs_, tolerance)) {
      if (found.measure == Measure::norm) noise = std::max(noise, found.error);
    }
  } catch (const Refusal&) {
    return;
  }
  bool widened = false;
  for (OutputDifference& output : comparison.outputs) {
    if (output.measure != kMeasures[static_cast<int>(Measure::norm)] || 2 * noise <= output.limit) continue;
    output.limit = 2 * noise;
    output.match = output.error <= output.limit;
    widened = true;
    comparison.conclusive = comparison.conclusive && output.error < kUnrelated;
  }
  if (widened) {
    comparison.notes.push_back(fmt::format(
        "LiteRT's own two sets of kernels differ by {:.2g} on the reference, so twice that is allowed.", noise));
  }
}

}  // namespace opfit
