#include "api/comparer.h"

#include <algorithm>
#include <chrono>

#include "api/arguments.h"
#include "graph/words.h"
#include "verify/loss.h"
#include "verify/process.h"
#include "verify/progress.h"
#include "verify/seeded_sites.h"

namespace opfit {
namespace {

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

OutputDifference described(const OutputSpec& output, const Difference& found, std::string sample) {
  return {output.name, found.is_within(), to_string(found.measure), found.error,
          found.limit, found.largest,     std::move(sample),        found.detail};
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
}

std::unique_ptr<Runner> Comparer::load(Host& host, const Subject& subject, const Runtime& runtime) {
  const auto load_file = [&](const Path& path) { return host.load(path, runtime, subject.entry_point); };
  std::unique_ptr<Runner> runner = with_hidden_state(noise_.load(subject.path, &subject == &tested_, load_file),
                                                     subject.inputs_after(bridge_->inputs.size()));
  constexpr size_t kUsualCalls = 6;  // while the reference has yet to show how many it takes
  return with_progress(std::move(runner), options_.progress, subject.path.filename().string(),
                       trials_.empty() ? kUsualCalls : trials_.size());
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

// The reference gets the real values, since rounding them for an integer input is part of the loss.
void Comparer::record_on_calibration(Runner& runner) {
  constexpr size_t kMost = 64;
  constexpr size_t kFewest = 8;
  constexpr int64_t kMostBytes = int64_t{1} << 28;
  constexpr std::chrono::seconds kLongest(10);
  const auto start = std::chrono::steady_clock::now();
  Bridge from_reals = *bridge_;
  for (PortChange& input : from_reals.inputs) {
    if (!input.after.quantization.empty()) input.after = {Kind::float32};
  }
  const size_t count = std::min(calibration_.count, kMost);
  int64_t bytes = 0;
  trials_.clear();
  for (size_t i = 0; i < count; ++i) {
    if (i >= kFewest && (bytes > kMostBytes || std::chrono::steady_clock::now() - start > kLongest)) break;
    const size_t index = i * calibration_.count / count;
    Tensors inputs = calibration_.at(index);
    inputs.resize(bridge_->inputs.size());  // without the state
    Trial trial{fmt::format("calibration sample {}", index + 1), from_reals.to_reference_inputs(inputs)};
    for (const PortChange& port : bridge_->inputs) {
      Tensor& input = inputs.at(port.index);
      if (input.kind() != port.after.kind) input = input.converted(port.after);
    }
    trial.inputs = std::move(inputs);
    trial.expected = runner.run(trial.reference_inputs);
    for (const Tensors* tensors : {&trial.reference_inputs, &trial.expected}) {
      for (const Tensor& tensor : *tensors) bytes += 2 * tensor.byte_count();
    }
    trials_.push_back(std::move(trial));
  }
  recorded_.inputs = {"calibration samples"};
}

void Comparer::record_on(const Runtime& runtime) {
  const std::unique_ptr<Runner> runner = load(host_here(), reference_, runtime);
  const bool has_state = reference_.has_hidden_state() || reference_.inputs.size() != tested_.inputs.size();
  if (calibration_.count > 0) {
    record_on_calibration(*runner);
  } else if (samples_) {
    const size_t count = std::min<size_t>(samples_->size(), options_.samples);
    trials_ = trials_on(*samples_, std::max<size_t>(count, has_state ? kCallsWithState : 1), samples_suit_reference_,
                        *runner, *bridge_);
    recorded_.inputs = samples_->notes();
    if (count < samples_->size())
      recorded_.inputs.push_back(fmt::format("the first {} were used; --samples sets that", count));
  } else {
    const std::string on = options_.on.empty() ? "" : Runtime::parse(options_.on, false).name;
    const bool can_resize = on != "tflite-micro" && (on != "tvm" || tested_.format() != Dialect::tflite);
    trials_ = seeded_trials(reference_, *runner, *bridge_, has_state, can_resize);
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

void Comparer::record(const CalibrationSamples& calibration) {
  calibration_ = calibration;
  if (!options_.data.sources.empty() && calibration.count == 0) read_samples();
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

void Comparer::hold_to_engine(Model model, size_t most_calls) {
  Trials trials(trials_.begin(), trials_.begin() + static_cast<ptrdiff_t>(std::min(most_calls, trials_.size())));
  const std::unique_ptr<Runner> engine = engine_runner(noise_.held(model.clone()), bridge_->inputs.size());
  const std::vector<Tensors> expected = replay(trials, *engine);
  for (size_t i = 0; i < trials.size(); ++i) {
    trials[i].reference_inputs = trials[i].inputs;
    trials[i].expected = expected[i];
  }
  trials_ = std::move(trials);
  engine_reference_ = std::move(model);
  outputs_ = tested_.outputs;
  // Rounding moves faint scores by a large share of next to nothing, so those in float get the steps of an int8 score.
  for (OutputSpec& output : outputs_) {
    if (tested_.precision == Precision::quantized && output.has_scores && output.type.kind == Kind::float32 &&
        output.quantization.empty()) {
      output.quantization = Quantization::per_tensor(1.0F / 256, 0);
    }
  }
  identity_ = Bridge::identity(identity_.inputs.size(), expected.at(0).size());
  bridge_ = &identity_;
  reference_runtime_.reset();
  tolerance.precision = tested_.precision;
  recorded_.reference = {"the converted graph", engine->description()};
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

std::optional<std::vector<Tensors>> Comparer::run_tested(bool with_optimisations, Comparison& comparison) {
  comparison = recorded_;
  comparison.samples = std::ssize(trials_);
  if (with_optimisations && deployed_outputs_) return deployed_outputs_;
  try {
    const std::unique_ptr<Runner> runner = load_tested(with_optimisations, comparison);
    comparison.tested.runtime = runner->description();
    std::vector<Tensors> outputs = replay(trials_, *runner);
    bridge_->to_reference_outputs(outputs.at(0));  // refuses a wrong number of outputs
    if (with_optimisations) {
      deployed_outputs_ = outputs;
      recorded_ = comparison;
    }
    return outputs;
  } catch (const MissingRuntime&) {
    throw;
  } catch (const Blocked&) {  // the engine's limit, not the file's fault
    throw;
  } catch (const Refusal& failure) {
    comparison.failure = failure.what();
    tested_hangs_ = tested_hangs_ || dynamic_cast<const Hang*>(&failure) != nullptr;
    return std::nullopt;
  }
}

Comparison Comparer::compare(bool with_optimisations) {
  Comparison comparison;
  const std::optional<std::vector<Tensors>> got = run_tested(with_optimisations, comparison);
  if (!got) return comparison;
  for (const auto& [found, trial] : worst_differences(trials_, *got, *bridge_, outputs_, tolerance)) {
    if (with_optimisations && !found.is_within()) worst_trial_ = trial;
    comparison.outputs.push_back(described(outputs_[comparison.outputs.size()], found, trials_[trial].name));
  }
  comparison.match = std::ranges::all_of(comparison.outputs, &OutputDifference::match);
  if (with_optimisations) look_at_layers(comparison);
  if (comparison.match) doubt_blank_outputs(comparison);
  return comparison;
}

Comparison Comparer::loss(std::optional<double> limit) {
  Comparison comparison;
  std::optional<std::vector<Tensors>> got = run_tested(true, comparison);
  if (!got) return comparison;
  std::vector<Tensors> expected;
  for (const Trial& trial : trials_) expected.push_back(trial.expected);
  for (Tensors& outputs : *got) outputs = bridge_->to_reference_outputs(outputs);
  for (const Difference& found : losses(outputs_, expected, *got, limit)) {
    comparison.outputs.push_back(described(outputs_[comparison.outputs.size()], found, {}));
  }
  comparison.match = std::ranges::all_of(comparison.outputs, &OutputDifference::match);
  if (comparison.match) doubt_blank_outputs(comparison);
  return comparison;
}

// A wrong model may well give the same empty or unmoving output.
void Comparer::doubt_blank_outputs(Comparison& comparison) const {
  const bool inputs_move =
      std::ranges::any_of(trials_, [&](const Trial& each) { return each.inputs != trials_[0].inputs; });
  Strings names;
  size_t telling = 0;
  for (size_t i = 0; i < comparison.outputs.size(); ++i) {  // without those that are state
    if (!outputs_[i].reads_inputs) continue;
    Tensors runs;
    for (const Trial& trial : trials_) runs.push_back(trial.expected.at(i));
    const bool is_count = outputs_[i].is_ranked && runs[0].count() == 1 && comparison.outputs.size() > 1;
    if (is_count) continue;  // of a list that may always be full
    if (is_blank(runs, outputs_[i].quantization) || (inputs_move && stands_still(runs))) {
      names.push_back(fmt::format("\"{}\"", outputs_[i].name));
    } else {
      ++telling;
    }
  }
  if (names.empty()) return;
  comparison.conclusive = comparison.conclusive && telling > 0;
  comparison.warnings.push_back(
      fmt::format("these inputs show nothing of {}, which they leave empty or constant; give real ones with --data",
                  join(names, ", ")));
}

bool Comparer::ran_both_sides_alike() const {
  return options_.host.via.empty() && reference_runtime_ && reference_runtime_->name == tested_runtime_.name &&
         (reference_runtime_->reference == tested_runtime_.reference ||
          (!tested_runtime_.is_builtin() && recorded_.reference.runtime == recorded_.tested.runtime));
}

}  // namespace opfit
