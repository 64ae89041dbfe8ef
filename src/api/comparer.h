#pragma once

#include "api/calibration_samples.h"
#include "opfit/compare.h"
#include "verify/held_noise.h"
#include "verify/layers/pairing.h"
#include "verify/replay.h"

namespace opfit {

// Holds a model against a reference. The subjects and the bridge must outlive it.
class Comparer {
 public:
  Comparer(const Subject& reference, const Subject& tested, const Bridge& bridge, const VerifyOptions& options);

  // Runs the reference on `calibration`, else on the options' data, else on seeded inputs. Refuses if nothing can run
  // it, since then there is no answer.
  void record(const CalibrationSamples& calibration = {});
  // From now on the reference is the engine's run of this raised model, which has the tested model's interface.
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
  const Trial& worst_trial() const { return trials_.at(worst_trial_); }
  Side tested_side(const Anatomy& model) { return {model, host_, tested_runtime_}; }
  Side reference_side(const Anatomy& model) { return {model, host_here(), reference_runtime_.value_or(Runtime())}; }
  Tolerance tolerance;

 private:
  Host& host_here() { return options_.host.via.empty() ? host_ : local_host_; }
  std::unique_ptr<Runner> load(Host& host, const Subject& subject, const Runtime& runtime);
  std::unique_ptr<Runner> load_tested(bool with_optimisations, Comparison& comparison);
  void record_on(const Runtime& runtime);
  void read_samples();
  void record_on_calibration(Runner& runner);
  // The tested model's outputs in each trial. If it does not run, `comparison` says why.
  std::optional<std::vector<Tensors>> run_tested(bool with_optimisations, Comparison& comparison);
  void doubt_blank_outputs(Comparison& comparison) const;

  // comparer_layers.cpp has these, for outputs that cannot decide alone.
  void look_at_layers(Comparison& comparison);
  bool outputs_may_hide_a_fault() const;
  bool moves_as_far_on(const Runtime& other, const Comparison& comparison);
  bool check_in_lockstep(Comparison& comparison);
  void judge_layer_by_layer(Comparison& comparison);

  const Subject& reference_;
  const Subject& tested_;
  HeldNoise noise_{reference_.raised.graph, tested_.raised.graph};
  const Bridge* bridge_;
  Bridge identity_;
  std::vector<OutputSpec> outputs_;
  VerifyOptions options_;
  Host host_;
  Host local_host_;
  std::unique_ptr<Samples> samples_;
  bool samples_suit_reference_ = false;
  bool own_runtime_failed_ = false;  // on the reference
  std::optional<Runtime> reference_runtime_;
  Runtime tested_runtime_;
  bool tested_hangs_ = false;
  Trials trials_;
  CalibrationSamples calibration_;
  std::optional<Model> engine_reference_;
  std::optional<std::vector<Tensors>> deployed_outputs_;
  size_t worst_trial_ = 0;
  Comparison recorded_;
};

// Runs the reference's further entry points too, and adds what they show. A model with a coarser precision on purpose
// is judged by its loss.
void compare_further_entry_points(const Subject& reference, const Subject& tested, VerifyOptions options, bool is_lossy,
                                  Comparison& comparison);

// BadInput for options that make no sense, before any work is done.
void check_options(const VerifyOptions& options, Dialect reference, Dialect tested);

}  // namespace opfit
