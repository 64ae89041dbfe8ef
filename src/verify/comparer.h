#pragma once

#include "opfit/compare.h"
#include "quantize/calibration_samples.h"
#include "verify/check_options.h"
#include "verify/held_noise.h"
#include "verify/layers/pairing.h"
#include "verify/replay.h"

namespace opfit {

// Holds a model against a reference. The subjects and the I/O map must outlive it.
class Comparer {
 public:
  Comparer(const ModelUnderTest& reference, const ModelUnderTest& tested, const IoMap& io_map,
           const VerifyOptions& options);

  // Runs the reference on `calibration`, else on the options' data, else on seeded inputs. Refuses if nothing can run
  // it, since then there is no answer.
  void record(const CalibrationSamples& calibration = {});
  // From now on the reference is the engine's run of this imported model, which has the tested model's interface.
  // Only the first `most_calls` are kept. Refuses, changing nothing, if the engine cannot run it.
  void hold_to_engine(Model model, size_t most_calls);
  // Runs the tested model. That it does not load, or crashes, is a finding.
  Comparison compare(bool with_optimisations = true);
  // Judges the tested model as a coarser form of the reference, by what its outputs are for.
  Comparison loss(std::optional<double> limit);
  // Whether the tested model's runtime agrees with the engine on every layer, run alone.
  bool each_layer_is_right();
  // Looks inside the model for the cause of what compare() found, if there is anything to explain.
  void diagnose(Comparison& comparison, const Provenance& provenance = {});

  const Runtime& tested_runtime() const { return tested_runtime_; }
  bool ran_both_sides_alike() const;  // on one runtime, in one mode
  // These three tell of the last comparison with optimisations.
  const ReferenceCall& worst_call() const { return calls_.at(worst_call_); }
  ModelOnRuntime tested_side(const GraphIndex& model) { return {model, host_, tested_runtime_}; }
  ModelOnRuntime reference_side(const GraphIndex& model) {
    return {model, host_here(), reference_runtime_.value_or(Runtime())};
  }
  Tolerance tolerance;

 private:
  RuntimeProcess& host_here() { return options_.host.via.empty() ? host_ : local_host_; }
  std::unique_ptr<InferenceSession> load(RuntimeProcess& host, const ModelUnderTest& subject, const Runtime& runtime);
  std::unique_ptr<InferenceSession> load_tested(bool with_optimisations, Comparison& comparison);
  void record_on(const Runtime& runtime);
  void read_samples();
  void record_on_calibration(InferenceSession& session);
  // The tested model's outputs in each trial. If it does not run, `comparison` says why.
  std::optional<std::vector<Tensors>> run_tested(bool with_optimisations, Comparison& comparison);
  void doubt_blank_outputs(Comparison& comparison) const;

  // comparer_layers.cpp has these, for outputs that cannot decide alone.
  void look_at_layers(Comparison& comparison);
  bool outputs_may_hide_a_fault() const;
  bool moves_as_far_on(const Runtime& other, const Comparison& comparison);
  bool check_in_lockstep(Comparison& comparison);
  void judge_layer_by_layer(Comparison& comparison);

  const ModelUnderTest& reference_;
  const ModelUnderTest& tested_;
  HeldNoise noise_{reference_.imported.graph, tested_.imported.graph};
  const IoMap* io_map_;
  IoMap identity_;
  std::vector<OutputSpec> outputs_;
  VerifyOptions options_;
  RuntimeProcess host_;
  RuntimeProcess local_host_;
  std::unique_ptr<Samples> samples_;
  bool samples_suit_reference_ = false;
  bool own_runtime_failed_ = false;  // on the reference
  std::optional<Runtime> reference_runtime_;
  Runtime tested_runtime_;
  bool tested_hangs_ = false;
  ReferenceCalls calls_;
  CalibrationSamples calibration_;
  std::optional<Model> engine_reference_;
  std::optional<std::vector<Tensors>> deployed_outputs_;
  size_t worst_call_ = 0;
  Comparison recorded_;
};

// Runs the reference's further entry points too, and adds what they show. A model with a coarser precision on purpose
// is judged by its loss.
void compare_further_entry_points(const ModelUnderTest& reference, const ModelUnderTest& tested, VerifyOptions options,
                                  bool is_lossy, Comparison& comparison);

}  // namespace opfit
