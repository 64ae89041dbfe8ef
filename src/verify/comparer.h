#pragma once

#include "opfit/compare.h"
#include "quantize/calibration_samples.h"
#include "verify/check_options.h"
#include "verify/held_noise.h"
#include "verify/layers/pairing.h"
#include "verify/replay.h"

namespace opfit {

// Compares a model with a reference: call record(), then compare() or loss(), then diagnose() to explain a mismatch.
// Both models and the I/O map must outlive it.
class Comparer {
 public:
  Comparer(const ModelUnderTest& reference, const ModelUnderTest& tested, const IoMap& io_map,
           const VerifyOptions& options);

  // Runs the reference on `calibration`, else on the options' data, else on seeded inputs. Refuses if nothing can run
  // it, since then there is no answer.
  void record(const CalibrationSamples& calibration = {});
  // Replaces the recorded outputs by the engine's for this imported model, which has the tested model's interface.
  // Only the first `most_calls` are kept. Refuses, changing nothing, if the engine cannot run it.
  void use_engine_as_reference(Model model, size_t most_calls);
  // The tested model, loaded already on the options' runtime. It saves compiling a second time.
  void use_loaded(std::unique_ptr<InferenceSession> session) { loaded_ = std::move(session); }
  void keep_first_calls(size_t count) { calls_.resize(std::min(count, calls_.size())); }
  // Runs the tested model. If it does not load, or crashes, Comparison::failure says so.
  Comparison compare(bool with_optimisations = true);
  // Measures what the tested model loses by its lower precision; loss.h has the measures.
  Comparison loss(std::optional<double> limit);
  // Whether the tested model's runtime agrees with the engine on every layer, run alone.
  bool each_layer_is_right();
  // Looks inside the model for the cause of what compare() found, if there is anything to explain.
  void diagnose(Comparison& comparison, const Provenance& provenance = {});

  const Runtime& tested_runtime() const { return tested_runtime_; }
  bool ran_both_on_one_runtime() const;  // and in one mode
  // These three refer to the last comparison with optimisations.
  const ReferenceCall& worst_call() const { return calls_.at(worst_call_); }
  ModelOnRuntime on_tested_runtime(const GraphIndex& model) { return {model, process_, tested_runtime_}; }
  ModelOnRuntime on_reference_runtime(const GraphIndex& model) {
    return {model, reference_process(), reference_runtime_.value_or(Runtime())};
  }
  Tolerance tolerance;
  bool are_files_known_to_agree = false;  // so that any difference is the tested runtime's

 private:
  RuntimeProcess& reference_process() { return options_.host.via.empty() ? process_ : local_process_; }
  std::unique_ptr<InferenceSession> load(RuntimeProcess& process, const ModelUnderTest& model, const Runtime& runtime);
  std::unique_ptr<InferenceSession> load_tested(bool with_optimisations, Comparison& comparison);
  void record_on(const Runtime& runtime);
  void read_samples();
  void record_on_calibration(InferenceSession& session);
  // The tested model's outputs for each recorded call. If it does not run, `comparison` says why.
  std::optional<std::vector<Tensors>> run_tested(bool with_optimisations, Comparison& comparison);
  void doubt_blank_outputs(Comparison& comparison) const;

  // comparer_read_only.cpp has these, for a model whose format is only read.
  std::unique_ptr<InferenceSession> load_read_only(RuntimeProcess& process, const ModelUnderTest& model,
                                                   const Runtime& runtime);
  void record_read_only();
  bool engine_gives_recorded_outputs();

  // comparer_layers.cpp has these, for where the outputs alone do not show whether the model is right.
  void look_at_layers(Comparison& comparison);
  bool outputs_may_hide_a_fault() const;
  bool moves_as_far_on(const Runtime& other, const Comparison& comparison);
  bool check_in_lockstep(Comparison& comparison);
  void judge_layer_by_layer(Comparison& comparison);
  void judge_simulated_layers(Comparison& comparison);

  // comparer_simulator.cpp has these, for where a vendor's compiler is one of the runtimes.
  void allow_for_simulators();
  void note_compilation(Comparison& comparison) const;

  const ModelUnderTest& reference_;
  const ModelUnderTest& tested_;
  HeldNoise noise_{reference_.imported.graph, tested_.imported.graph};
  const IoMap* io_map_;
  IoMap identity_;
  std::vector<OutputSpec> outputs_;
  VerifyOptions options_;
  RuntimeProcess process_;
  RuntimeProcess local_process_;  // for the reference, where `process_` is on another machine
  std::unique_ptr<Samples> samples_;
  bool samples_suit_reference_ = false;
  bool own_runtime_failed_ = false;  // on the reference
  std::optional<Runtime> reference_runtime_;
  Runtime tested_runtime_;
  std::unique_ptr<InferenceSession> loaded_;
  bool is_simulated_ = false;
  bool tested_hangs_ = false;
  ReferenceCalls calls_;
  CalibrationSamples calibration_;
  std::optional<Model> engine_reference_;
  std::optional<std::vector<Tensors>> deployed_outputs_;
  size_t worst_call_ = 0;
  Comparison recorded_;
};

OutputDifference describe(const Difference& found, const std::string& output, const std::string& sample);

bool draws_noise(const ModelUnderTest& model);
std::string stand_in_note(const ModelUnderTest& model, const Refusal& cause);  // why the engine had to run it

// Runs the reference's further entry points too, and adds what they show. With `is_lossy`, for a model whose
// precision was lowered on purpose, they are judged by their loss.
void compare_further_entry_points(const ModelUnderTest& reference, const ModelUnderTest& tested, VerifyOptions options,
                                  bool is_lossy, Comparison& comparison);

}  // namespace opfit
