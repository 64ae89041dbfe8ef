#include <algorithm>

#include "api/avoid.h"
#include "api/dry_run.h"
#include "api/errors.h"
#include "formats/formats.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/lower/tidy.h"
#include "formats/tflite/tflite.h"
#include "runtime/imported.h"
#include "runtime/registry.h"
#include "support/words.h"

namespace opfit {
namespace {

Profile named_target(const ConvertOptions& options) {
  const Format* named = format_for_extension(options.output);
  if (options.target.empty()) {
    if (!named) bad_input("cannot tell a format from \"{}\": end the name in .onnx, .tflite or .xml", options.output);
    return plain_profile(named->dialect);
  }
  Profile target = load_profile(options.target, runtime_names(), named ? named->dialect : Dialect::core);
  if (named && named->dialect != target.format) {
    bad_input("{} takes {} files, so the output should end in {}", target.name, target.format,
              format_of(target.format).extension);
  }
  return target;
}

void check_tail(const Conversion& conversion) {
  const ConvertOptions& options = conversion.options;
  if (options.tail.empty()) return;
  if (options.edit.stop_at.empty()) bad_input("--tail writes what --stop-at cuts off, so it needs that too");
  if (options.calibration.split_outputs) bad_input("give either --tail or --split-outputs, not both");
  if (!format_for_extension(options.tail)) bad_input("the name of the tail should end in .onnx, .tflite or .xml");
  if (std::filesystem::weakly_canonical(std::filesystem::absolute(options.tail)) ==
      std::filesystem::weakly_canonical(std::filesystem::absolute(conversion.output))) {
    bad_input("--tail and -o name the same file");
  }
}

// A file need not give the types of the values between its layers.
bool has_float_inputs(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) {
    return std::ranges::any_of(node->inputs, [](Value x) { return x && x.is_float(); });
  });
}

// For each layer of the source, how many of its parts are refused, and how many more are lost downstream.
std::map<int, std::pair<int, int>> losses(const Conversion& conversion) {
  std::map<int, std::pair<int, int>> counts;
  for (const PlacedLayer& layer : place_layers(conversion.target, conversion.model.graph).layers) {
    if (layer.place == Place::target || layer.node->sources.empty()) continue;
    auto& [refused, downstream] = counts[layer.node->sources[0]->index];
    ++(layer.findings.empty() ? downstream : refused);
  }
  return counts;
}

// Fitting must not leave more on the CPU than there was. So layers that fare worse in pieces are left as read and,
// if that is not enough, all are.
void keep_what_was_better(std::unique_ptr<Conversion>& conversion) {
  const auto partition = [](const Conversion& each) { return partition_of(each.target, each.model); };
  if (partition(*conversion).fits()) return;
  const ConvertOptions& options = conversion->options;
  auto as_read = std::make_unique<Conversion>(options);
  cut_and_fix_shapes(*as_read);
  for (Node* node : as_read->model.graph.nodes())  // the target must judge the versions that would be written
    node->version =
        std::max(node->version, node->dialect == tflite::kDialect ? tflite::patterns::lowest_safe_version(*node) : 0);

  auto mixed = std::make_unique<Conversion>(options);
  auto before = losses(*as_read);
  for (const auto& [index, after] : losses(*conversion)) {
    if (after.first > before[index].first || after.first + after.second > 1) mixed->kept_layers.insert(index);
  }
  try {
    if (!mixed->kept_layers.empty()) {
      run_steps(*mixed);
      if (partition(*mixed).is_better_than(partition(*conversion))) conversion = std::move(mixed);
    }
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the first result stands
  }

  const Partition unchanged = partition(*as_read);
  const bool asks_more = asks_for_new_layers(options) || fixes_sizes(options.edit);
  if (asks_more || !unchanged.runs || !unchanged.is_better_than(partition(*conversion))) return;
  as_read->model.notes.push_back(
      fmt::format("The layers are kept as they were: no other form suits {} better.", as_read->target.name));
  conversion = std::move(as_read);
}

}  // namespace

Profile target_of(const ConvertOptions& options) {
  Profile target = named_target(options);
  add_avoided(options, target);
  return target;
}

bool has_float_layers(const Graph& graph) {
  const auto is_computed_float = [](Value x) { return x && !x.is_constant() && x.is_float(); };
  return std::ranges::any_of(graph.nodes(), [&](const Node* node) {
    return std::ranges::any_of(node->inputs, is_computed_float) &&
           std::ranges::any_of(node->outputs, is_computed_float);
  });
}

bool is_float_model(const Model& as_read) {
  return std::ranges::none_of(as_read.graph.nodes(), [](const Node* node) {
    const auto is_rounded = [](Value x) { return x && x.is_quantized() && !x.is_constant(); };
    const std::string& op = node->type;
    return std::ranges::any_of(node->outputs, is_rounded) || op == "QuantizeLinear" || op == "FakeQuantize" ||
           op.starts_with("QLinear");
  });
}

void aim_at_target(Conversion& conversion) {
  const Profile& target = conversion.target;
  const int opset = conversion.options.opset;
  check_tail(conversion);
  if (opset != 0 && target.format != onnx::kDialect) bad_input("--opset applies only to ONNX files");
  if (target.opset != 0 && opset > target.opset) bad_input("{} stops at opset {}", target.name, target.opset);
  LowerOptions& lowering = conversion.legalizing.lowering;
  lowering.opset = opset != 0 ? opset : target.opset;
  lowering.kernels_saturate = target.quantization.saturates;
  lowering.gaps = target.gaps;
  // A plain profile that only lists ops has all that its format's writer makes, so there is nothing to fit to.
  const auto is_free = [](const auto& op) { return op.second.empty(); };
  const bool is_plain = (conversion.options.target.empty() || conversion.options.target == "tflite") &&
                        target.every_op.empty() && std::all_of(target.ops.begin(), target.ops.end(), is_free);
  if (!is_plain && (!target.takes_other_ops || !target.ops.empty() || !target.every_op.empty())) {
    lowering.why_illegal = [&target](const Node& node) { return why_illegal(target, node); };
  }
  if (!lowering.why_illegal || target.fallback == Fallback::none) return;
  conversion.legalizing.why_fatal = [&target](const Node& node) -> std::optional<std::string> {
    for (const Finding& finding : findings(target, node)) {
      if (finding.evidence.effect != Effect::refused) return finding.reason;
    }
    return std::nullopt;
  };
}

void transform(std::unique_ptr<Conversion>& conversion) {
  const ConvertOptions& options = conversion->options;
  if (conversion->target.quantization.required && conversion->quantize_mode.empty() &&
      is_float_model(conversion->model) && has_float_inputs(conversion->model.graph)) {
    decline(
        "{} is a float model, and {} runs only quantized ones. Quantizing needs calibration data: add --calibrate "
        "with a folder of 100 or so real inputs",
        options.model, conversion->target.name);
  }
  run_steps(*conversion);
  const bool has_original = conversion->model.origin == conversion->target.format && conversion->quantize_mode.empty();
  if (!options.target.empty() && has_original) keep_what_was_better(conversion);
}

void place_result(Conversion& conversion) {
  const Profile& target = conversion.target;
  if (conversion.options.target.empty() && conversion.options.avoid.empty()) return;
  const Partition partition = result_partition(conversion, target);
  Problems causes;
  for (const Cause& cause : partition.causes) causes.push_back(cause.problem);
  if (!partition.runs) {
    block_on(causes, fmt::format("{} cannot run on {}", conversion.options.model, target.name), conversion.layer_count);
  }

  TargetFit& fit = conversion.result.fit.emplace(
      TargetFit{target.name, std::ssize(partition.on_target), partition.layers_off_target(), describe(causes)});
  if (partition.fits()) return;
  for (const PlacedLayer& layer : place_layers(target, conversion.model.graph).layers) {
    if (layer.place == Place::target) continue;
    for (const auto& source : layer.node->sources) fit.on_cpu.push_back(source->index);
  }
  conversion.result.warnings.push_back(fmt::format("{} of {} stay on the CPU; `opfit check` on the result says why",
                                                   fit.layers_on_cpu, counted(fit.layers, "layer")));
}

}  // namespace opfit
