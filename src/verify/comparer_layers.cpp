// Outputs alone cannot always decide. Rounding may hide a fault in them, or may itself move them past any useful limit.

#include <algorithm>
#include <cmath>

#include "support/words.h"
#include "verify/comparer.h"
#include "verify/layer_check.h"
#include "verify/layer_name.h"
#include "verify/lockstep.h"

namespace opfit {
namespace {

constexpr size_t kCallsInLockstep = 4;

// Scores that are all near 0 or 1 stay so, whatever happens to what they were made from.
bool is_saturated(const ReferenceCalls& calls, size_t output) {
  constexpr float kMargin = 0.05F;
  return std::ranges::any_of(calls, [&](const ReferenceCall& call) {
    return std::ranges::all_of(call.expected.at(output).floats(),
                               [](float score) { return std::min(std::abs(score), std::abs(score - 1)) < kMargin; });
  });
}

int64_t bytes_of(const ReferenceCall& call) {
  int64_t bytes = 0;
  for (const Tensors* tensors : {&call.inputs, &call.expected}) {
    for (const Tensor& tensor : *tensors) bytes += tensor.byte_count();
  }
  return bytes;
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

}  // namespace

LayerCheck check_layers(const ModelOnRuntime& reference, const ModelOnRuntime& tested, const LayerLimits& limits) {
  LayerSearch search(reference, tested, find_counterparts(reference, tested, {}, {}, limits.wrong), limits);
  search.measure_every_layer(false);
  LayerCheck check{.total = search.paired().size()};
  for (const Value x : search.paired()) {
    const auto found = search.measured().find(x);
    if (found == search.measured().end() || !found->second.alone) continue;
    ++check.checked;
    if (!check.wrong && *found->second.alone > limits.wrong) check.wrong = name_of(*x.producer());
  }
  return check;
}

void accept_outputs(Comparison& comparison) {
  comparison.match = true;
  for (OutputDifference& output : comparison.outputs) output.match = true;
}

bool Comparer::outputs_may_hide_a_fault() const {
  if (tolerance.precision == Precision::quantized) return true;
  if (tolerance.precision == Precision::half || reference_.imported.half_weights != tested_.imported.half_weights)
    return false;
  for (size_t i = 0; i < calls_.at(0).expected.size(); ++i) {
    const OutputSpec& output = outputs_.at(i);
    if (output.is_ranked || output.is_choice || (output.has_scores && is_saturated(calls_, i))) return true;
  }
  return false;
}

// Whether the reference's outputs move about as far when only its runtime changes to `other`.
bool Comparer::moves_as_far_on(const Runtime& other, const Comparison& comparison) {
  constexpr double kSpread = 3;
  double gap = 0;
  for (const OutputDifference& output : comparison.outputs) {
    if (!output.match) gap = std::max(gap, output.error / output.limit);
  }
  ReferenceCalls own = calls_;
  for (ReferenceCall& call : own) call.inputs = call.reference_inputs;
  const IoMap identity = IoMap::identity(own[0].inputs.size(), own[0].expected.size());
  const auto got = if_it_runs([&] { return replay(own, *load(reference_process(), reference_, other)); });
  if (!got || !std::isfinite(gap)) return false;
  return std::ranges::any_of(worst_differences(own, *got, identity, outputs_, tolerance), [&](const auto& worst) {
    return worst.first.measure != Measure::type && kSpread * worst.first.badness() >= gap;
  });
}

// Returns whether the two were in step up to their outputs. A wrong layer fails the comparison. A model that is too
// large on its first calls is checked on its smallest, here and from now on.
bool Comparer::check_in_lockstep(Comparison& comparison) {
  if (&reference_ == &tested_) return true;
  const Graph& graph = engine_reference_ ? engine_reference_->graph : reference_.imported.graph;
  Lockstep steps = run_in_lockstep(graph, tested_.imported.graph,
                                   std::span(calls_).first(std::min(calls_.size(), kCallsInLockstep)));
  const auto smallest = std::ranges::min_element(calls_, {}, bytes_of);
  if (steps.is_too_large && 2 * bytes_of(*smallest) < bytes_of(*std::ranges::max_element(calls_, {}, bytes_of))) {
    steps = run_in_lockstep(graph, tested_.imported.graph, {smallest, 1});
    if (steps.is_same) worst_call_ = smallest - calls_.begin();
  }
  if (steps.wrong) {
    comparison.match = false;
    comparison.first_bad = described(*steps.wrong);
  }
  return steps.is_same;
}

// Some models magnify rounding, so that no two runtimes agree on their outputs. Then the engine vouches for the two
// files being one model, and each runtime must agree with the engine on every layer alone.
void Comparer::judge_layer_by_layer(Comparison& comparison) {
  // The runtime under test cannot serve as the second opinion, since its fault would show on the reference as well.
  const Runtime other_mode{reference_runtime_->name, !reference_runtime_->reference};
  const bool is_noisy_at_home = other_mode.name != tested_runtime_.name && moves_as_far_on(other_mode, comparison);
  if (!is_noisy_at_home && (tested_runtime_.is_builtin() || !moves_as_far_on({}, comparison))) return;
  const bool is_in_step = check_in_lockstep(comparison);
  if (comparison.first_bad || (!is_in_step && !is_noisy_at_home)) return;

  const LayerLimits limits = LayerLimits::between(reference_, tested_, std::nullopt);
  const GraphIndex result(noise_.copy_of(tested_.path), worst_call().inputs);
  LayerCheck theirs;
  LayerCheck ours;
  if (&reference_ == &tested_) {
    ours = check_layers(on_reference_runtime(result), on_tested_runtime(result), limits);
  } else {
    const GraphIndex source(noise_.copy_of(reference_.path), worst_call().reference_inputs);
    theirs = check_layers({source, process_, {}}, on_reference_runtime(source), limits);
    ours = check_layers({result, process_, {}}, on_tested_runtime(result), limits);
  }
  if (ours.wrong && !theirs.wrong) return;
  const bool is_shown = is_in_step && !theirs.wrong && theirs.is_whole() && ours.is_whole() && ours.total > 0;
  if (!is_shown && !is_noisy_at_home) return;  // the engine may differ because opfit reads a layer wrongly
  accept_outputs(comparison);
  comparison.conclusive = is_shown;
  if (is_shown) {
    comparison.notes.push_back(fmt::format(
        "Rounding alone moves the reference's outputs as far, so they were not held to their limit. Instead each of "
        "{} was run alone, and is right to {:g}.",
        counted(ours.checked, "layer"), limits.wrong));
    return;
  }
  const std::string cause = theirs.wrong ? fmt::format("it does so within \"{}\" alone", theirs.wrong->node)
                            : is_in_step ? "not every layer can be run alone"
                                         : "the layers of the two files cannot be paired";
  comparison.warnings.push_back(fmt::format(
      "nothing was shown: rounding moves the reference's own outputs past the limit, and {}. Try real inputs, with "
      "--data, or measure the accuracy of both with `opfit eval`",
      cause));
}

bool Comparer::each_layer_is_right() try {
  const GraphIndex result(noise_.copy_of(tested_.path), worst_call().inputs);
  const LayerCheck check = check_layers({result, process_, {}}, on_tested_runtime(result),
                                        LayerLimits::between(tested_, tested_, std::nullopt, is_simulated_));
  return !check.wrong && check.is_whole() && check.total > 0;
} catch (const std::runtime_error&) {
  return false;
}

void Comparer::look_at_layers(Comparison& comparison) {
  const bool is_coarser = !engine_reference_ && tested_.precision > reference_.precision;
  if (tolerance.limit || (is_coarser && !are_files_known_to_agree)) return;
  if (comparison.match || (engine_reference_ && !is_simulated_)) {
    if (!are_files_known_to_agree && outputs_may_hide_a_fault()) check_in_lockstep(comparison);
  } else if (tested_.entry_point == 0 && (are_files_known_to_agree || !reference_.read_only) && !tested_.read_only) {
    try {
      is_simulated_ ? judge_simulated_layers(comparison) : judge_layer_by_layer(comparison);
    } catch (const std::runtime_error&) {  // the verdict on the outputs stands
    }
  }
}

}  // namespace opfit
