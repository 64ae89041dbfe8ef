#include "verify/against_source.h"

#include <algorithm>
#include <cmath>

#include "formats/formats.h"
#include "verify/layers/model_on_runtime.h"

namespace opfit {

ModelUnderTest load_reference(const Reference& reference, const Path& source, std::optional<ScratchFolder>& folder) {
  const std::optional<Model>& edited = reference.edited;
  if (!edited) return load_for_test(source, reference.shapes);
  if (format_of(edited->origin).exporter)
    return load_for_test(write_subgraph(*edited, folder.emplace().path(), source), reference.shapes);
  NamedTensors frozen;
  for (const FrozenInput& input : reference.frozen) frozen.push_back({input.input, input.value});
  return edited_for_test(source, edited->clone(), std::move(frozen));
}

bool is_within_quantization_noise(const Comparison& errors, const std::optional<QuantizationReport>& report,
                                  double spread, double least) {
  return std::ranges::all_of(errors.outputs, [&](const OutputDifference& output) {
    if (output.measure != "norm" || output.error <= least) return true;
    if (!report) return false;
    const auto noise = std::ranges::find(report->outputs, output.name, &NoiseLevel::name);
    return noise != report->outputs.end() && output.error <= spread * std::pow(10, -noise->decibels / 20);
  });
}

void name_sides(Comparison& comparison, const Compiled& compiled, const ModelUnderTest& reference,
                const VerifyTask& task) {
  comparison.tested.model = task.output;
  std::string& name = comparison.reference.model;
  if (compiled.reference.edited && name == reference.path.string()) name = task.source.string() + ", edited alike";
}

}  // namespace opfit
