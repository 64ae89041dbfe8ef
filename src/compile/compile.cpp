#include "compile/compile.h"

#include <unordered_map>

#include "compile/avoid.h"
#include "compile/cut.h"
#include "compile/edit.h"
#include "compile/import.h"
#include "compile/kv_cache.h"
#include "compile/lower.h"
#include "compile/ports.h"
#include "compile/quantize.h"
#include "compile/quantize_weights.h"
#include "formats/formats.h"

namespace opfit {
namespace {

// Only now is attention fused, so that the quantizer saw it written out.
Legalized lower_with_caches(Model& model, const Profile& target, LegalizeOptions legalizing,
                            const CompileOptions& options, const std::vector<AppliedRewrite>& earlier) {
  const CacheForm form = options.edits.kv_cache.form;
  legalizing.fuses_attention = options.avoid.empty();
  legalizing.lowering.keeps_entry_points = form == CacheForm::fixed;
  legalizing.lowering.holds_caches = form == CacheForm::stateful;
  const std::vector<GrowingState> state =
      form == CacheForm::stateful ? growing_state(model.graph) : std::vector<GrowingState>();
  Legalized legalized = lower_model(model, target, legalizing, earlier);
  if (!state.empty() && legalized.blocked.empty())
    exporter_of(target.format).hold_state(model, state, legalizing.lowering);
  return legalized;
}

}  // namespace

Compiled compile(Model model, const Profile& given_target, const CompileOptions& options) {
  const Profile target = with_avoided_ops(given_target, options.avoid);
  Outline source = outline_of(model.graph);
  const Blocker blocker{options.model_name, target.format, source.layer_count};
  const std::optional<Precision> lossy = lossy_precision(model, options.quantize);

  Reference reference = cut_and_fix_sizes(model, options.edits);
  IoMap io_map = IoMap::identity(model.graph);
  if (can_stay_as_read(model, reference, target, options)) {
    model.notes.emplace_back("The layers that remain are as they were.");
    return {std::move(model), std::move(source), std::move(reference), std::move(io_map)};
  }

  blocker.check(import_model(model, target, options));
  const KvCache& kv_cache = options.edits.kv_cache;
  check_cache_form(model.graph, kv_cache, format_of(target.format), options.model_name);
  io_map = with_source_encodings(std::move(io_map), model.graph);
  InputSpecs imported_inputs = input_specs(model.graph, io_map);
  const LegalizeOptions legalizing = legalize_options(model, target, options);

  if (options.quantize == QuantizeMode::none) convert_to_float32(model);
  io_map = edit_interface(model, std::move(io_map), options.edits, options.missed);
  // Outputs that may stay float are scaled after quantizing, so that their parts need not share eight bits.
  const bool scales_last =
      is_calibrated(options.quantize) && !has_integer_outputs(target, options) && !options.calibration.max_drop;
  if (!scales_last) io_map = scale_outputs(model, std::move(io_map), options.edits);

  Quantized quantized = quantize(model, {target, options, legalizing, blocker, io_map, imported_inputs});
  io_map = with_split_outputs(std::move(io_map), quantized.split_outputs);
  if (scales_last) io_map = scale_outputs(model, std::move(io_map), options.edits);
  set_io_dtype(model, target, options);
  io_map = with_result_encodings(std::move(io_map), model.graph);

  if (kv_cache.form == CacheForm::fixed) fix_caches(model, kv_cache);

  std::optional<Model> core_model;
  if (options.keep_core_model && lossy == Precision::quantized) core_model = runnable_copy(model);
  const bool packs_weights = quantized.weight_bytes > 0;
  const StoredWeights unlowered = packs_weights ? stored_weights(model.graph) : StoredWeights();
  Legalized legalized = lower_with_caches(model, target, legalizing, options, quantized.rewrites);
  blocker.check(legalized.blocked);
  if (packs_weights) check_weights_stay_quantized(unlowered, model.graph, target, options.quantize, quantized);

  return {.model = std::move(model),
          .source = std::move(source),
          .reference = std::move(reference),
          .io_map = std::move(io_map),
          .imported_inputs = std::move(imported_inputs),
          .legalized = std::move(legalized),
          .quantize = options.quantize,
          .lossy = lossy,
          .core_model = std::move(core_model),
          .quantization = std::move(quantized.report),
          .calibration_samples = std::move(quantized.samples),
          .warnings = std::move(quantized.warnings),
          .cache_form = kv_cache.form == CacheForm::ports ? CacheForm::keep : kv_cache.form};
}

Compiled cut_only(Model model, const Edits& edits) {
  Outline source = outline_of(model.graph);
  Reference reference = cut_and_fix_sizes(model, edits);
  IoMap io_map = IoMap::identity(model.graph);
  return {std::move(model), std::move(source), std::move(reference), std::move(io_map)};
}

CompileOptions tail_options(const Compiled& head, const CompileOptions& head_options) {
  if (!head.reference.edited) bad_input("--stop-at cuts nothing off {}, so there is no tail", head_options.model_name);
  CompileOptions tail{.model_name = head_options.model_name,
                      .edits = {.entry_point = head_options.edits.entry_point, .head_outputs = head.io_map.outputs}};
  for (const PortChange& change : head.io_map.outputs) {
    const Port& port = head.model.graph.outputs().at(change.index);
    tail.edits.start_at.push_back(port.name);
    if (!port.value.type().is_static() || port.value.rank() == 0) continue;
    const Shape& shape = port.value.shape();
    FixedShape& fixed = tail.edits.shapes.emplace_back(FixedShape{port.name});
    for (const Dim size : change.perm ? change.perm->inverse().apply(shape) : shape)
      fixed.sizes.push_back(size.value());
  }
  return tail;
}

Outline outline_of(const Graph& graph) {
  Outline outline{.layer_count = graph.size()};
  for (const Port& port : graph.inputs()) outline.inputs.push_back({port.name, port.value.type()});
  for (const Port& port : graph.outputs()) outline.outputs.push_back({port.name, port.value.type()});
  return outline;
}

Model copy_to_compile(const Model& as_read) {
  Model copy = as_read.clone();
  std::unordered_map<const Source*, std::shared_ptr<Source>> twins;
  const auto detach = [&](Graph& graph) {
    for (Node* node : graph.nodes()) {
      for (std::shared_ptr<Source>& source : node->sources) {
        std::shared_ptr<Source>& twin = twins[source.get()];
        if (!twin) twin = std::make_shared<Source>(*source);
        source = twin;
      }
    }
  };
  for_each_graph(copy.graph, detach);
  for (const Body& entry : copy.entry_points) for_each_graph(*entry.graph, detach);
  return copy;
}

}  // namespace opfit
