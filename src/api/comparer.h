#pragma once

#include "opfit/compare.h"
#include "verify/layers/pairing.h"
#include "verify/replay.h"

namespace opfit {

// Holds a model against a reference. The subjects and the bridge must outlive it.
class Comparer {
 public:
  Comparer(const Subject& reference, const Subject& tested, const Bridge& bridge, const VerifyOptions& options);

  // Runs the reference. Refuses if nothing can, since then there is no answer.
  void record();
  // In place of record(): the reference is this runner, which has the tested model's interface.
  void record_from(Runner& runner, const std::string& name, const Trials& inputs);
  // Runs the tested model. That it does not load, or crashes, is a finding.
  Comparison compare(bool with_optimisations = true);
  // Looks inside the model for the cause of what compare() found, if there is anything to explain.
  void diagnose(Comparison& comparison, const Provenance& provenance = {});

  const Trials& trials() const { return trials_; }
  Host& host() { return host_; }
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
  void widen_to_runtime_noise(Comparison& comparison);

  const Subject& reference_;
  const Subject& tested_;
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
  size_t worst_trial_ = 0;
  Comparison recorded_;
};

// BadInput for options that make no sense, before any work is done.
void check_options(const VerifyOptions& options, Dialect reference, Dialect tested);

}  // namespace opfit
