#include "verify/comparer.h"

#include <algorithm>
#include <chrono>

#include "ops/random.h"
#include "passes/sparse_inputs.h"
#include "runtime/arrays.h"
#include "runtime/builtin.h"
#include "support/platform/process.h"
#include "support/words.h"
#include "verify/loss.h"
#include "verify/progress.h"

namespace opfit {
namespace {

Strings call_names(const ReferenceCalls& calls) {
  Strings names;
  for (const ReferenceCall& call : calls) {
    if (names.empty() || names.back() != call.name) names.push_back(call.name);
  }
  return names;
}

}  // namespace

OutputDifference describe(const Difference& found, const std::string& output, const std::string& sample) {
  return {output, found.is_within(), to_string(found.measure), found.error, found.limit, found.largest,
          sample, found.detail};
}

bool draws_noise(const ModelUnderTest& model) {
  bool found = false;
  for_each_node(model.imported.graph, [&](const Node& node) { found = found || node.as<Random>(); });
  return found;
}

std::string stand_in_note(const ModelUnderTest& model, const Refusal& cause) {
  return fmt::format("The built-in engine ran {}, because {}", model.path.filename().string(), cause.what());
}

Comparer::Comparer(const ModelUnderTest& reference, const ModelUnderTest& tested, const IoMap& io_map,
                   const VerifyOptions& options)
    : tolerance{std::max(reference.precision, tested.precision), reference.has_real_numbers, options.tolerance},
      reference_(reference),
      tested_(tested),
      io_map_(&io_map),
      identity_(IoMap::identity(io_map.inputs.size(), io_map.outputs.size())),
      outputs_(reference.outputs),
      options_(options),
      process_(make_runtime_process(options.host)),
      local_process_(make_runtime_process({.timeout = options.host.timeout})) {
  recorded_.reference.model = reference.path.string();
  recorded_.tested.model = tested.path.string();
  recorded_.notes = io_map.notes;
  allow_for_simulators();
}

std::unique_ptr<InferenceSession> Comparer::load(RuntimeProcess& process, const ModelUnderTest& model,
                                                 const Runtime& runtime) {
  const auto load_file = [&](const Path& path) {
    const bool is_loaded = loaded_ && path == tested_.path && runtime.definition().compiler;
    return is_loaded ? std::move(loaded_) : process.load(path, runtime, model.entry_point);
  };
  std::unique_ptr<InferenceSession> session = model.read_only ? load_read_only(process, model, runtime)
                                                              : noise_.load(model.path, &model == &tested_, load_file);
  session = with_hidden_state(std::move(session), model.inputs_after(io_map_->inputs.size()));
  constexpr size_t kUsualCalls = 6;  // while the reference has yet to show how many it takes
  return with_progress(std::move(session), options_.progress, model.path.filename().string(),
                       calls_.empty() ? kUsualCalls : calls_.size());
}

// Data is for the tested model. Where only its layout or type changed, data for the reference serves too.
void Comparer::read_samples() {
  const auto read_for = [&](const ModelUnderTest& model) {
    const InputSpecs inputs(model.inputs.begin(), model.inputs.begin() + std::ssize(io_map_->inputs));
    samples_ = std::make_unique<Samples>(inputs, options_.data.sources, options_.data.prepare,
                                         tensors_in_memory(options_.data));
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
void Comparer::record_on_calibration(InferenceSession& session) {
  constexpr size_t kMost = 64;
  constexpr size_t kFewest = 8;
  constexpr int64_t kMostBytes = int64_t{1} << 28;
  constexpr std::chrono::seconds kLongest(10);
  const auto start = std::chrono::steady_clock::now();
  IoMap from_reals = *io_map_;
  for (PortChange& input : from_reals.inputs) {
    if (!input.after.quantization.empty()) input.after = {DType::float32};
  }
  const size_t count = std::min(calibration_.count, kMost);
  int64_t bytes = 0;
  calls_.clear();
  for (size_t i = 0; i < count; ++i) {
    if (i >= kFewest && (bytes > kMostBytes || std::chrono::steady_clock::now() - start > kLongest)) break;
    const size_t index = i * calibration_.count / count;
    Tensors inputs = calibration_.at(index);
    inputs.resize(io_map_->inputs.size());  // without the state
    ReferenceCall call{fmt::format("calibration sample {}", index + 1), from_reals.to_reference_inputs(inputs)};
    for (const PortChange& port : io_map_->inputs) {
      Tensor& input = inputs.at(port.index);
      if (input.dtype() != port.after.dtype) input = input.converted(port.after);
    }
    call.inputs = std::move(inputs);
    call.expected = session.run(call.reference_inputs);
    for (const Tensors* tensors : {&call.reference_inputs, &call.expected}) {
      for (const Tensor& tensor : *tensors) bytes += 2 * tensor.byte_count();
    }
    calls_.push_back(std::move(call));
  }
  recorded_.inputs = {"calibration samples"};
}

void Comparer::record_on(const Runtime& runtime) {
  const std::unique_ptr<InferenceSession> session = load(reference_process(), reference_, runtime);
  const bool has_state = reference_.has_hidden_state() || reference_.inputs.size() != tested_.inputs.size();
  if (calibration_.count > 0) {
    record_on_calibration(*session);
  } else if (samples_) {
    const size_t count = std::min<size_t>(samples_->size(), options_.samples);
    calls_ = calls_on(*samples_, std::max<size_t>(count, has_state ? kCallsWithState : 1), samples_suit_reference_,
                      *session, *io_map_);
    recorded_.inputs = samples_->notes();
    if (count < samples_->size())
      recorded_.inputs.push_back(fmt::format("the first {} were used; --samples sets that", count));
  } else {
    const Runtime on =
        options_.on.empty() ? Runtime::default_for(tested_.format(), false) : Runtime::parse(options_.on, false);
    const bool can_resize = on.definition().can_resize(tested_.format());
    calls_ = seeded_calls(reference_, *session, *io_map_, has_state, can_resize);
    if (&reference_ == &tested_ && !has_state) {
      if (auto negated = negated_call(calls_.front(), *session, *io_map_)) calls_.insert(calls_.begin() + 1, *negated);
    }
    recorded_.inputs = {join(call_names(calls_), "; ")};
  }
  if (has_state) recorded_.inputs.emplace_back("state is carried from call to call");
  recorded_.reference.runtime = session->description();
  recorded_.import_checked = !reference_.read_only || !runtime.is_builtin();
  reference_runtime_ = runtime;
  const Tensors& first = calls_.front().expected;
  if (std::any_of(first.begin(), first.end(), has_nan)) {
    recorded_.warnings.emplace_back(
        "the reference gives NaN on these inputs, so they show little; give real ones with --data");
  }
}

void Comparer::record(const CalibrationSamples& calibration) {
  calibration_ = calibration;
  if (!options_.data.sources.empty() && calibration.count == 0) read_samples();
  if (!options_.against.empty()) return record_on(Runtime::parse(options_.against, true));
  if (reference_.read_only) return record_read_only();
  try {
    record_on(Runtime::default_for(reference_.format(), true));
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

void Comparer::use_engine_as_reference(Model model, size_t most_calls) {
  ReferenceCalls calls(calls_.begin(), calls_.begin() + static_cast<ptrdiff_t>(std::min(most_calls, calls_.size())));
  const std::unique_ptr<InferenceSession> engine = engine_session(noise_.held(model.clone()), io_map_->inputs.size());
  const std::vector<Tensors> expected = replay(calls, *engine);
  for (size_t i = 0; i < calls.size(); ++i) {
    calls[i].reference_inputs = calls[i].inputs;
    calls[i].expected = expected[i];
  }
  calls_ = std::move(calls);
  engine_reference_ = std::move(model);
  outputs_ = tested_.outputs;
  // Rounding moves faint scores by a large share of next to nothing, so those in float get the steps of an int8 score.
  for (OutputSpec& output : outputs_) {
    if (tested_.precision == Precision::quantized && output.has_scores && output.type.dtype == DType::float32 &&
        output.quantization.empty()) {
      output.quantization = Quantization::per_tensor(1.0F / 256, 0);
    }
  }
  identity_ = IoMap::identity(identity_.inputs.size(), expected.at(0).size());
  io_map_ = &identity_;
  reference_runtime_.reset();
  tolerance.precision = tested_.precision;
  allow_for_simulators();
  recorded_.reference = {"the converted graph", engine->description()};
}

std::unique_ptr<InferenceSession> Comparer::load_tested(bool with_optimisations, Comparison& comparison) {
  const auto load_on = [&](const Runtime& runtime) {
    if (with_optimisations) tested_runtime_ = runtime;
    return load(process_, tested_, runtime);
  };
  if (!options_.on.empty()) return load_on(Runtime::parse(options_.on, !with_optimisations));
  try {
    return load_on(Runtime::default_for(tested_.format(), !with_optimisations));
  } catch (const Refusal& cause) {
    if (!options_.host.via.empty()) throw;  // a run on this machine's engine says nothing of the device
    // A file that its runtime rejects is at fault, unless that runtime rejected the reference as well.
    // No runtime loads sparse layers, which is no excuse for a file that has none.
    const bool is_excused = own_runtime_failed_ && tested_.format() == reference_.format() &&
                            has_sparse_input(tested_.imported.graph) == has_sparse_input(reference_.imported.graph);
    if (!is_excused && !tested_.read_only && !dynamic_cast<const MissingRuntime*>(&cause)) throw;
    comparison.notes.push_back(stand_in_note(tested_, cause));
    return load_on({});
  }
}

std::optional<std::vector<Tensors>> Comparer::run_tested(bool with_optimisations, Comparison& comparison) {
  comparison = recorded_;
  comparison.samples = std::ssize(calls_);
  if (with_optimisations && deployed_outputs_) return deployed_outputs_;
  try {
    const std::unique_ptr<InferenceSession> session = load_tested(with_optimisations, comparison);
    comparison.tested.runtime = session->description();
    note_compilation(comparison);
    const bool is_own_import = tested_.read_only && tested_runtime_.is_builtin();
    // One file is checked if either side is not opfit's import of it. Two files must both be.
    comparison.import_checked = &reference_ == &tested_ ? comparison.import_checked || !is_own_import
                                                        : comparison.import_checked && !is_own_import;
    std::vector<Tensors> outputs = replay(calls_, *session);
    io_map_->to_reference_outputs(outputs.at(0));  // refuses a wrong number of outputs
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
  for (const auto& [found, call] : worst_differences(calls_, *got, *io_map_, outputs_, tolerance)) {
    if (with_optimisations && !found.is_within()) worst_call_ = call;
    comparison.outputs.push_back(describe(found, outputs_[comparison.outputs.size()].name, calls_[call].name));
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
  for (const ReferenceCall& call : calls_) expected.push_back(call.expected);
  for (Tensors& outputs : *got) outputs = io_map_->to_reference_outputs(outputs);
  for (const Difference& found : losses(outputs_, expected, *got, limit)) {
    comparison.outputs.push_back(describe(found, outputs_[comparison.outputs.size()].name, {}));
  }
  comparison.match = std::ranges::all_of(comparison.outputs, &OutputDifference::match);
  if (comparison.match) doubt_blank_outputs(comparison);
  return comparison;
}

// A wrong model may well give the same empty or unmoving output.
void Comparer::doubt_blank_outputs(Comparison& comparison) const {
  const bool inputs_move =
      std::ranges::any_of(calls_, [&](const ReferenceCall& each) { return each.inputs != calls_[0].inputs; });
  Strings names;
  size_t telling = 0;
  for (size_t i = 0; i < comparison.outputs.size(); ++i) {  // without those that are state
    if (!outputs_[i].reads_inputs) continue;
    Tensors runs;
    for (const ReferenceCall& call : calls_) runs.push_back(call.expected.at(i));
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

bool Comparer::ran_both_on_one_runtime() const {
  return options_.host.via.empty() && reference_runtime_ && reference_runtime_->name == tested_runtime_.name &&
         (reference_runtime_->reference == tested_runtime_.reference ||
          (!tested_runtime_.is_builtin() && recorded_.reference.runtime == recorded_.tested.runtime));
}

}  // namespace opfit
