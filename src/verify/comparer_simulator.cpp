// A vendor's simulator computes in float16, or with integer kernels of its own, whatever the file says.

#include <algorithm>
#include <cmath>

#include "ops/all.h"
#include "runtime/builtin.h"
#include "runtime/vendor_compiler.h"
#include "support/words.h"
#include "verify/comparer.h"
#include "verify/layer_check.h"

namespace opfit {
namespace {

// The values that hold what a sigmoid gave, with no weights since.
ValueSet after_sigmoids(const Graph& graph) {
  ValueSet found;
  for (const Node* node : graph.nodes()) {
    const auto* unary = node->as<Unary>();
    const bool follows = std::ranges::any_of(node->inputs, [&](Value x) { return found.contains(x); }) &&
                         !node->as<Conv>() && !node->as<ConvTranspose>() && !node->as<MatMul>();
    if (follows || (unary && unary->fn == UnaryFn::sigmoid)) found.insert(node->outputs.begin(), node->outputs.end());
  }
  return found;
}

// The float tensors from which the model picks or ranks, with those that it then reads the picked values from.
Values tensors_before_choices(const GraphIndex& model) {
  const auto is_real = [&](Value x) { return x && model.varies(x) && is_float(model.type(x).dtype); };
  const auto is_whole = [&](Value x) {
    return x && x.is_used() && model.type(x).dtype != DType::unknown && !is_real(x);
  };
  ValueSet chosen;
  Values before;
  for (const Node* layer : model.layers()) {
    const bool chooses = !converts_type(*layer) && std::ranges::any_of(layer->inputs, is_real) &&
                         std::ranges::any_of(layer->outputs, [&](Value x) { return is_whole(x) && model.varies(x); });
    if (!chooses && std::ranges::none_of(layer->inputs, [&](Value x) { return x && chosen.contains(x); })) continue;
    std::ranges::copy_if(layer->inputs, std::back_inserter(before),
                         [&](Value x) { return is_real(x) && !chosen.contains(x); });
    chosen.insert(layer->outputs.begin(), layer->outputs.end());
  }
  return before;
}

bool agree_before_choices(const ModelOnRuntime& reference, const ModelOnRuntime& tested, const Tolerance& tolerance) {
  const Values tensors = tensors_before_choices(tested.model);
  if (tensors.empty()) return false;
  OutputSpec spec;
  if (const VendorCompiler* simulator = simulator_of(tested.runtime); simulator && simulator->score_step > 0)
    spec.quantization = Quantization::per_tensor(static_cast<float>(simulator->score_step), 0);
  const Feed want = reference.compute(tensors);
  const Feed have = tested.compute(tensors);
  return std::ranges::all_of(tensors,
                             [&](Value x) { return difference(want.at(x), have.at(x), tolerance, spec).is_within(); });
}

// Weights that float16 cannot hold stay as they are, since an overflow is no rounding.
Model with_rounded_weights(Model model) {
  for_each_node(model.graph, [](const Node& node) {
    for (const Value x : node.inputs) {
      if (!x || !x.is_constant() || x.dtype() != DType::float32) continue;
      const Tensor rounded = x.constant().cast(DType::float16).cast(DType::float32);
      if (!has_infinity(rounded)) x.data().constant = rounded;
    }
  });
  return model;
}

// Whether each output that is past its limit moves nearly as far on the engine, if only the weights are float16.
bool is_as_far_in_float16(const Comparison& comparison, const std::vector<std::pair<Difference, size_t>>& moved) {
  constexpr double kSpread = 5;  // a simulator rounds the activations too
  return std::ranges::equal(comparison.outputs, moved, [](const OutputDifference& output, const auto& worst) {
    const Difference& own = worst.first;
    return output.match || (output.measure == "norm" && !own.is_within() && own.measure == Measure::norm &&
                            std::isfinite(own.error) && output.error <= kSpread * own.error);
  });
}

}  // namespace

void Comparer::allow_for_simulators() {
  for (const std::string& name : {options_.on, options_.against}) {
    const VendorCompiler* simulator = name.empty() ? nullptr : simulator_of(Runtime::parse(name, false));
    if (!simulator) continue;
    is_simulated_ = true;
    tolerance.precision = std::max(tolerance.precision, Precision::half);
    if (simulator->score_step == 0) continue;
    const Graph& graph = (engine_reference_ ? tested_ : reference_).imported.graph;
    const ValueSet coarse = after_sigmoids(graph);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Value x = graph.outputs().at(i).value;
      if (outputs_[i].has_scores && outputs_[i].quantization.empty() && x.is_float() && coarse.contains(x))
        outputs_[i].quantization = Quantization::per_tensor(static_cast<float>(simulator->score_step), 0);
    }
  }
}

void Comparer::note_compilation(Comparison& comparison) const {
  const std::optional<Compilation>& compiled = process_.last_compilation();
  if (!compiled || compiled->compiler != tested_runtime_.name) return;
  comparison.notes.insert(comparison.notes.end(), compiled->notes.begin(), compiled->notes.end());
  const int64_t on_cpu = std::ssize(compiled->on_cpu);
  if (on_cpu > 0) {
    comparison.notes.push_back(fmt::format("{} left {} of {} on the CPU.", compiled->compiler, on_cpu,
                                           counted(on_cpu + std::ssize(compiled->on_npu), "layer")));
  }
  if (!simulator_of(tested_runtime_)) {
    comparison.conclusive = false;
    comparison.warnings.push_back(
        fmt::format("{} has no simulator, so what it compiled was not run", compiled->compiler));
  } else if (compiled->npu_parts == 0) {
    comparison.conclusive = false;
    const bool is_static = std::ranges::all_of(tested_.inputs, [](const auto& each) { return each.type.is_static(); });
    comparison.warnings.push_back(fmt::format("{} put nothing on the NPU{}", compiled->compiler,
                                              is_static ? "" : "; `opfit convert --shape` fixes the file's sizes"));
  }
}

// Through many layers, a simulator's rounding can add up to more than the limit. That passes if the outputs still say
// the same, floats end no further off than int8 may, and no layer is wrong alone.
void Comparer::judge_simulated_layers(Comparison& comparison) {
  // Seeded inputs may lie where a model magnifies any rounding. On real ones, that would be a finding.
  if (!samples_ && calibration_.count == 0 && tolerance.precision == Precision::half) {
    const auto got = if_it_runs([&] {
      return replay(
          calls_, *engine_session(with_rounded_weights(noise_.held(tested_.imported.clone())), io_map_->inputs.size()));
    });
    const bool is_excused =
        got && is_as_far_in_float16(comparison, worst_differences(calls_, *got, *io_map_, outputs_, tolerance));
    if (is_excused && (are_files_known_to_agree || &reference_ == &tested_)) {
      accept_outputs(comparison);
      comparison.conclusive = false;
      comparison.warnings.emplace_back(
          "the simulator showed nothing, since on seeded inputs the mere rounding of the weights to float16 moves the "
          "outputs about as far; give real ones with --data");
      return;
    }
  }
  const double farthest = tolerance.precision == Precision::quantized ? kInfinity : limit_of({Precision::quantized});
  const auto is_gross = [&](const OutputDifference& output) {
    return !output.match && (output.measure == "type" || !(output.error <= farthest));
  };
  const bool may_be_ties = std::ranges::all_of(comparison.outputs, [&](const OutputDifference& output) {
    const bool all_scores_tie = output.measure == "rows" && !output.detail.empty();
    return output.match || all_scores_tie ||
           (output.measure == "unequal" && output.error <= limit_of({Precision::quantized}));
  });
  if (!may_be_ties && (std::ranges::any_of(comparison.outputs, is_gross) || !loss(std::nullopt).match)) return;
  const bool is_one_file = &reference_ == &tested_ || engine_reference_;
  if (!is_one_file && !are_files_known_to_agree && (!check_in_lockstep(comparison) || comparison.first_bad)) return;

  const GraphIndex model(noise_.copy_of(tested_.path), worst_call().inputs);
  const LayerLimits limits = LayerLimits::between(tested_, tested_, std::nullopt, true);
  const ModelOnRuntime reference = is_one_file ? on_reference_runtime(model) : ModelOnRuntime{model, process_, {}};
  if (may_be_ties) {
    if (!agree_before_choices(reference, on_tested_runtime(model), tolerance)) return;
    accept_outputs(comparison);
    comparison.conclusive = false;
    comparison.warnings.emplace_back(
        "the simulator is right up to where the model picks by score, but on these inputs the scores tie and it picks "
        "others; give real ones with --data");
    return;
  }
  const LayerCheck check = check_layers(reference, on_tested_runtime(model), limits);
  if (check.wrong || check.checked == 0) return;
  accept_outputs(comparison);
  const std::string finding = fmt::format("{} of {} were run alone, and are right to {:g}", check.checked,
                                          counted(check.total, "layer"), limits.wrong);
  if (check.is_whole()) {
    comparison.notes.push_back(
        fmt::format("The simulator's rounding adds up to more than the limit, but {}.", finding));
    return;
  }
  comparison.conclusive = false;
  comparison.warnings.push_back("the simulator's outputs are past the limit, perhaps by rounding: only " + finding);
}

}  // namespace opfit
