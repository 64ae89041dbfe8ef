// Outputs alone cannot always decide. Rounding may hide a fault in them, or may itself move them past any useful limit.

#include <algorithm>

#include "api/comparer.h"
#include "api/layer_name.h"
#include "graph/words.h"
#include "verify/layers/first_bad.h"
#include "verify/lockstep.h"

namespace opfit {
namespace {

constexpr size_t kCallsInLockstep = 4;

// Scores that are all near 0 or 1 stay so, whatever happens to what they were made from.
bool is_saturated(const Trials& trials, size_t output) {
  constexpr float kMargin = 0.05F;
  return std::ranges::any_of(trials, [&](const Trial& trial) {
    return std::ranges::all_of(trial.expected.at(output).floats(),
                               [](float score) { return std::min(std::abs(score), std::abs(score - 1)) < kMargin; });
  });
}

BadLayer described(const WrongLayer& wrong) {
  const LayerName layer{wrong.layer.index, wrong.layer.name, wrong.layer.op};
  return {.layer = layer,
          .tensor = wrong.tensor,
          .cause = "alone",
          .layers = {layer},
          .reference_layers = {{wrong.reference_layer.index, wrong.reference_layer.name, wrong.reference_layer.op}},
          .error = wrong.error};
}

// What running each layer of one file alone, on two runtimes, shows.
struct LayerCheck {
  size_t checked = 0;
  size_t total = 0;
  std::optional<BadLayer> wrong;

  bool is_whole() const { return checked == total; }
};

LayerCheck check_layers(const Side& reference, const Side& tested, const LayerLimits& limits) {
  LayerSearch search(reference, tested, find_counterparts(reference, tested, {}, {}, limits.wrong), limits);
  search.measure_every_layer(false);
  LayerCheck check{.total = search.paired().size()};
  for (const Value x : search.paired()) {
    const auto found = search.measured().find(x);
    if (found == search.measured().end() || !found->second.alone) continue;
    ++check.checked;
    if (check.wrong || *found->second.alone <= limits.wrong) continue;
    const LayerName layer = name_of(*x.producer());
    check.wrong = {layer, tested.model.name(x), "alone", {layer}, {}, *found->second.alone};
  }
  return check;
}

void accept_outputs(Comparison& comparison) {
  comparison.match = true;
  for (OutputDifference& output : comparison.outputs) output.match = true;
}

}  // namespace

bool Comparer::outputs_may_hide_a_fault() const {
  if (tolerance.precision == Precision::quantized) return true;
  if (tolerance.precision == Precision::half || reference_.raised.half_weights != tested_.raised.half_weights)
    return false;
  for (size_t i = 0; i < trials_.at(0).expected.size(); ++i) {
    const OutputSpec& output = outputs_.at(i);
    if (output.is_ranked || output.is_choice || (output.has_scores && is_saturated(trials_, i))) return true;
  }
  return false;
}

// How far the reference's outputs move when only the order of its sums and its ways of rounding change.
double Comparer::rounding_noise() {
  Trials own = trials_;
  for (Trial& trial : own) trial.inputs = trial.reference_inputs;
  const Bridge identity = Bridge::identity(own[0].inputs.size(), own[0].expected.size());
  double noise = 0;
  for (const Runtime& other : {Runtime{reference_runtime_->name, !reference_runtime_->reference}, Runtime()}) {
    const bool is_under_test = &reference_ == &tested_ && options_.host.via.empty() &&
                               other.name == tested_runtime_.name && other.reference == tested_runtime_.reference;
    if (is_under_test) continue;
    if_it_runs([&] {
      const std::vector<Tensors> got = replay(own, *load(host_here(), reference_, other));
      for (const auto& [found, trial] : worst_differences(own, got, identity, outputs_, tolerance)) {
        if (found.measure != Measure::type) noise = std::max(noise, found.badness());
      }
      return true;
    });
  }
  return noise;
}

// Some quantized models amplify rounding, so that no two runtimes agree on their outputs. Then the engine vouches for
// the two files being one model, and each runtime must agree with the engine on every layer alone.
void Comparer::judge_layer_by_layer(Comparison& comparison, bool is_in_step) {
  constexpr double kSpread = 3;
  double worst = 0;
  for (const OutputDifference& output : comparison.outputs) {
    if (!output.match) worst = std::max(worst, output.error / output.limit);
  }
  if (!(worst <= kSpread * rounding_noise())) return;

  const LayerLimits limits = LayerLimits::between(reference_, tested_, std::nullopt);
  const Anatomy result(noise_.copy_of(tested_.path), worst_trial().inputs);
  LayerCheck theirs;
  LayerCheck ours;
  if (&reference_ == &tested_) {
    ours = check_layers(reference_side(result), tested_side(result), limits);
  } else {
    const Anatomy source(noise_.copy_of(reference_.path), worst_trial().reference_inputs);
    theirs = check_layers({source, host_, {}}, reference_side(source), limits);
    ours = check_layers({result, host_, {}}, tested_side(result), limits);
  }
  if (ours.wrong && !theirs.wrong) {
    comparison.first_bad = ours.wrong;
    return;
  }
  accept_outputs(comparison);
  comparison.conclusive = is_in_step && !theirs.wrong && theirs.is_whole() && ours.is_whole() && ours.total > 0;
  if (comparison.conclusive) {
    comparison.notes.push_back(fmt::format(
        "Rounding alone moves the reference's outputs as far, so they were not held to their limit. Instead each of "
        "{} was run alone, and is right to {:g}.",
        counted(ours.checked, "layer"), limits.wrong));
    return;
  }
  const std::string cause = theirs.wrong ? fmt::format("it does so within \"{}\" alone", theirs.wrong->layer.node)
                            : is_in_step ? "not every layer can be run alone"
                                         : "the layers of the two files cannot be paired";
  comparison.warnings.push_back(fmt::format(
      "nothing was shown: rounding moves the reference's own outputs past the limit, and {}. Try real inputs, with "
      "--data, or measure the accuracy of both with `opfit eval`",
      cause));
}

void Comparer::look_at_layers(Comparison& comparison) {
  const bool has_engine_reference = engine_reference_.has_value();
  if (tolerance.limit || (!has_engine_reference && reference_.precision != tested_.precision)) return;
  if (!outputs_may_hide_a_fault()) return;
  const bool is_quantized = tolerance.precision == Precision::quantized;
  if (!comparison.match && !is_quantized) return;

  Lockstep steps{.is_same = true};
  if (&reference_ != &tested_) {
    const Graph& graph = has_engine_reference ? engine_reference_->graph : reference_.raised.graph;
    steps = run_in_lockstep(graph, tested_.raised.graph,
                            std::span(trials_).first(std::min(trials_.size(), kCallsInLockstep)));
  }
  if (steps.wrong) {
    comparison.match = false;
    comparison.first_bad = described(*steps.wrong);
    return;
  }
  if (comparison.match || has_engine_reference || tested_.entry_point > 0) return;
  try {
    judge_layer_by_layer(comparison, steps.is_same);
  } catch (const Refusal&) {  // the verdict on the outputs stands
  }
}

}  // namespace opfit
