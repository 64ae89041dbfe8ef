#include <algorithm>

#include "compile/avoid.h"
#include "compile/compile.h"
#include "formats/common/quantized_layer.h"
#include "formats/formats.h"
#include "target/compiler_view.h"
#include "target/partition.h"
#include "target/placement.h"

namespace opfit {
namespace {

// Looks at inputs too, because a file need not give the types of the values between its layers.
bool reads_floats(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) {
    return std::ranges::any_of(node->inputs, [](Value x) { return x && x.is_float(); });
  });
}

// Whether the target fails on a layer of dynamic-range quantization. Without those roundings the numbers change, though
// towards those of the model as it was trained.
bool cannot_quantize_on_the_fly(const Profile& target, const Model& as_read) {
  if (as_read.origin != target.format || !is_float_model(as_read)) return false;
  const auto is_fatal = [](const Finding& finding) { return finding.evidence.effect == Effect::fails; };
  return std::ranges::any_of(as_read.graph.nodes(), [&](const Node* node) {
    return is_quantized_layer(*node) && !target.ops.contains(node->type) &&
           std::ranges::any_of(findings(target, *node), is_fatal);
  });
}

// How many of the nodes that came from one layer of the source run on the CPU.
struct NodesOnCpu {
  int illegal = 0;
  int downstream = 0;  // legal, but after an illegal node
};

std::map<int, NodesOnCpu> nodes_on_cpu(const Profile& target, const Model& model) {
  const std::optional<Model> view = as_compiler_sees(target, model);
  std::map<int, NodesOnCpu> by_layer;
  for (const PlacedLayer& layer : place_layers(target, (view ? *view : model).graph).layers) {
    if (layer.place == Place::target || layer.node->sources.empty()) continue;
    NodesOnCpu& nodes = by_layer[layer.node->sources[0]->index];
    ++(layer.findings.empty() ? nodes.downstream : nodes.illegal);
  }
  return by_layer;
}

// The source's layers that compiling made illegal, or turned into several nodes on the CPU.
std::set<int> layers_made_worse(const Profile& target, const Model& as_read, const Model& compiled) {
  std::map<int, NodesOnCpu> before = nodes_on_cpu(target, as_read);
  std::set<int> layers;
  for (const auto& [index, after] : nodes_on_cpu(target, compiled)) {
    if (after.illegal > before[index].illegal || after.illegal + after.downstream > 1) layers.insert(index);
  }
  return layers;
}

// The model with only its cut, and with the op versions that its exporter would write, since the target judges those.
Compiled uncompiled(const Model& source, const Edits& edits) {
  Compiled as_read = cut_only(copy_to_compile(source), edits);
  const Exporter& exporter = exporter_of(source.origin);
  for (Node* node : as_read.model.graph.nodes())
    node->version = std::max(node->version, exporter.lowest_safe_version(*node));
  return as_read;
}

Compiled keep_what_was_better(Compiled best, Model source, const Profile& given_target, const CompileOptions& options) {
  const Profile target = with_avoided_ops(given_target, options.avoid);
  Partition best_partition = partition_of(target, best.model);
  if (best_partition.fits()) return best;
  Compiled as_read = uncompiled(source, options.edits);

  CompileOptions keeping = options;
  keeping.layers_to_keep = layers_made_worse(target, as_read.model, best.model);
  try {
    if (!keeping.layers_to_keep.empty()) {
      Compiled mixed = compile(std::move(source), given_target, keeping);
      if (Partition partition = partition_of(target, mixed.model); partition.is_better_than(best_partition)) {
        best = std::move(mixed);
        best_partition = std::move(partition);
      }
    }
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the first result stands
  }

  if (options.asks_for_new_layers() || options.edits.fixes_sizes()) return best;
  const Partition unchanged = partition_of(target, as_read.model);
  if (!unchanged.runs || !unchanged.is_better_than(best_partition)) return best;
  as_read.model.notes.push_back(
      fmt::format("The layers are kept as they were: no other form suits {} better.", target.name));
  return as_read;
}

}  // namespace

bool is_float_model(const Model& as_read) {
  const Importer& importer = importer_of(as_read.origin);
  return std::ranges::none_of(as_read.graph.nodes(), [&](const Node* node) {
    const auto is_rounded = [](Value x) { return x && x.is_quantized() && !x.is_constant(); };
    return std::ranges::any_of(node->outputs, is_rounded) || importer.quantizes_activations(*node);
  });
}

Compiled compile_best(Model model, const Profile& target, const CompileOptions& options) {
  const bool keeps_precision = options.quantize == QuantizeMode::keep;
  if (target.quantization.required && keeps_precision && is_float_model(model) && reads_floats(model.graph)) {
    decline(
        "{} is a float model, and {} runs only quantized ones. Quantizing needs calibration data: add --calibrate "
        "with a folder of 100 or so real inputs",
        options.model_name, target.name);
  }
  if (options.is_target_chosen && keeps_precision && cannot_quantize_on_the_fly(target, model)) {
    CompileOptions in_float = options;
    in_float.quantize = QuantizeMode::none;
    model.notes.push_back(
        fmt::format("{} cannot quantize activations while it runs, so the result is in float, as with --quantize none.",
                    target.name));
    return compile(std::move(model), target, in_float);
  }
  const bool source_may_be_better = options.is_target_chosen && keeps_precision && model.origin == target.format;
  if (!source_may_be_better) return compile(std::move(model), target, options);

  Model source = copy_to_compile(model);
  return keep_what_was_better(compile(std::move(model), target, options), std::move(source), target, options);
}

}  // namespace opfit
