// A vendor's simulator computes in float16, or with integer kernels of its own, whatever the file says.

#include <algorithm>

#include "ops/all.h"
#include "runtime/vendor_compiler.h"
#include "support/words.h"
#include "verify/comparer.h"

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

}  // namespace opfit
