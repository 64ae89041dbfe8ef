#include "api/conversion.h"
#include "api/errors.h"
#include "formats/formats.h"
#include "graph/words.h"
#include "verify/raised.h"

namespace opfit {
namespace {

Problems causes_in(const Placement& placement) {
  Problems causes;
  for (const PlacedLayer& layer : placement.layers) {
    if (layer.place != Place::refused) continue;
    Strings reasons;
    for (const Finding& finding : layer.findings) reasons.push_back(finding.reason);
    causes.push_back(Problem::at(*layer.node, join(reasons, ". "), layer.findings[0].evidence.fix));
  }
  return causes;
}

}  // namespace

Profile target_of(const ConvertOptions& options) {
  const Format* named = format_for_extension(options.output);
  if (options.target.empty()) {
    if (!named) bad_input("cannot tell a format from \"{}\": end the name in .onnx, .tflite or .xml", options.output);
    return plain_profile(named->dialect);
  }
  Profile target = load_profile(options.target, named ? named->dialect : Dialect::core);
  if (named && named->dialect != target.format) {
    bad_input("{} takes {} files, so the output should end in {}", target.name, target.format,
              format_of(target.format).extension);
  }
  return target;
}

void aim_at_target(Conversion& conversion) {
  const Profile& target = conversion.target;
  const int opset = conversion.options.opset;
  if (opset != 0 && target.format != Dialect::onnx) bad_input("--opset applies only to ONNX files");
  if (target.opset != 0 && opset > target.opset) bad_input("{} stops at opset {}", target.name, target.opset);
  LowerOptions& lowering = conversion.fitting.lowering;
  lowering.opset = opset != 0 ? opset : target.opset;
  if (!target.takes_other_ops || !target.ops.empty() || !target.every_op.empty()) {
    lowering.objection = [&target](const Node& node) { return objection(target, node); };
  }
}

void place_result(Conversion& conversion, const Model& written) {
  const Profile& target = conversion.target;
  if (conversion.options.target.empty()) return;
  const Placement placement = place_layers(target, written.graph);
  const Problems& known = conversion.fitted.rejected;  // by the source's own names, with what was tried
  const Problems causes = known.empty() ? causes_in(placement) : known;
  if (!placement.runs) {
    block_on(causes, fmt::format("{} cannot run on {}", conversion.options.model, target.name), conversion.layer_count);
  }

  TargetFit& fit =
      conversion.result.fit.emplace(TargetFit{.target = target.name, .layers = std::ssize(placement.layers)});
  for (const PlacedLayer& layer : placement.layers) fit.layers_on_cpu += layer.place == Place::target ? 0 : 1;
  if (placement.fits()) return;
  fit.causes = describe(causes);
  conversion.result.warnings.push_back(fmt::format("{} of {} stay on the CPU; `opfit check` on the result says why",
                                                   fit.layers_on_cpu, counted(fit.layers, "layer")));
}

}  // namespace opfit
