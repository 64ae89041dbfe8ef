#include "compile/import.h"

#include <algorithm>
#include <utility>

#include "formats/common/quantized_layer.h"
#include "formats/formats.h"
#include "ops/shared_weights.h"
#include "passes/caches.h"
#include "target/placement.h"

namespace opfit {
namespace {

// One number, such as a threshold, and not a part of a layer's weights.
bool is_setting(Value x) {
  return x.constant().count() == 1 &&
         std::ranges::none_of(x.users(), [](const Node* user) { return is_quantized_layer(*user); });
}

// Whether every layer can still be imported if it may not look at the default values.
bool imports_with_defaults_hidden(const Model& model) {
  const Importer& importer = importer_of(model.origin);
  Model copy = model.clone();
  importer.hide_defaults(copy.graph, [](Value) { return true; });
  return importer.import_ops(copy, {.same_format = true, .may_stay = importer.hides_default}).empty();
}

std::string frozen_note(const Strings& names, std::string_view reason) {
  constexpr size_t kShown = 3;
  if (names.size() == 1)
    return fmt::format("The input \"{}\" is now a constant with its default value: {}.", names[0], reason);
  Strings shown;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i) shown.push_back('"' + names[i] + '"');
  const std::string more = names.size() > kShown ? fmt::format(" and {} more", names.size() - kShown) : "";
  return fmt::format("The inputs {}{} are now constants with their default values: {}.", join(shown, ", "), more,
                     reason);
}

// Inputs with a default value stay inputs where the result can have them. The others become constants, with a note.
void keep_or_freeze_defaults(Model& model, const Profile& target, const CompileOptions& options) {
  const auto freeze_unless = [&](const std::function<bool(Value)>& stays, std::string_view reason) {
    const Strings frozen = importer_of(model.origin).hide_defaults(model.graph, stays);
    if (!frozen.empty()) model.notes.push_back(frozen_note(frozen, reason));
  };
  const auto never = [](Value) { return false; };

  if (target.format != model.origin)
    return freeze_unless(never, fmt::format("{} has no inputs with a default", target.format));
  if (is_calibrated(options.quantize)) return freeze_unless(never, "calibrated ranges hold for no other");
  if (options.quantize != QuantizeMode::keep)
    return freeze_unless(is_setting, "only constants can change their precision");

  if (options.must_fit() && target.folding.constants)
    return freeze_unless(is_setting, fmt::format("{} compiles its weights in", target.name));

  const bool needs_every_layer = options.opset != 0 || options.must_fit();
  std::optional<bool> may_stay;  // worked out only for a model that has defaults
  freeze_unless(
      [&](Value) {
        if (!may_stay) may_stay = !needs_every_layer || imports_with_defaults_hidden(model);
        return *may_stay;
      },
      "some layers can be rewritten only with constants");
}

// Further entry points are otherwise copied as read, and would keep the weights that they share in the old precision.
void import_entry_points(Model& model, const ImportOptions& options) {
  for (Body& entry : model.entry_points) {
    Model alone{.graph = entry.graph->clone(), .origin = model.origin};
    if (importer_of(model.origin).import_ops(alone, options).empty())
      entry.graph = std::make_shared<Graph>(std::move(alone.graph));
  }
}

// No result can hold the further entry points of a format that is only read, so their uses of a weight do not count.
void mark_shared_weights_as_read(Model& model) {
  if (format_of(model.origin).exporter) return mark_shared_weights(model);
  std::vector<Body> entry_points = std::exchange(model.entry_points, {});
  mark_shared_weights(model);
  model.entry_points = std::move(entry_points);
}

}  // namespace

Problems import_model(Model& model, const Profile& target, const CompileOptions& options) {
  const Importer& importer = importer_of(model.origin);
  // A layer that goes to the CPU anyway is better left whole than decomposed.
  const auto may_stay = [&](const Node& node) {
    return !options.must_fit() || importer.hides_default(node) || target.fallback != Fallback::none ||
           !why_illegal(target, node);
  };
  // Importing would unpack some weights, so those layers are kept unless something needs the layer imported.
  const bool keeps_packing = !options.must_fit() && !options.asks_for_new_layers();
  const bool keeps_fused = !options.must_fit() && options.opset == 0;
  const auto should_stay = [&](const Node& node) {
    return (keeps_packing && importer.has_packed_weights(node)) || (keeps_fused && importer.is_fused(node)) ||
           options.layers_to_keep.contains(Problem::at(node, {}).layer.index);
  };
  // Calibration runs the model, so it needs every layer as core ops.
  // So does a change of the caches' form.
  const CacheForm form = options.edits.kv_cache.form;
  const bool same_format = model.origin == target.format && !is_calibrated(options.quantize) &&
                           (form == CacheForm::keep || form == CacheForm::ports);
  const ImportOptions importing{same_format, may_stay, should_stay, form == CacheForm::ports};

  keep_or_freeze_defaults(model, target, options);
  mark_shared_weights_as_read(model);
  if (Problems problems = importer.import_ops(model, importing); !problems.empty()) return problems;
  if (same_format && options.quantize != QuantizeMode::keep) import_entry_points(model, importing);
  mark_shared_weights(model);
  share_cache_sizes(model.graph);
  return {};
}

Model runnable_copy(const Model& imported) {
  Model copy = imported.clone();
  importer_of(copy.origin).reveal_defaults(copy.graph);
  return copy;
}

}  // namespace opfit
