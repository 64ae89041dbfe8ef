#include "formats/metadata_edits.h"

#include <algorithm>

#include "formats/common/json.h"
#include "formats/metadata_conventions.h"
#include "support/words.h"

namespace opfit {
namespace {

namespace key = metadata_key;

void drop(Metadata& metadata, std::initializer_list<const char*> keys) {
  for (const char* name : keys) metadata.erase(name);
}

void update(Metadata& metadata, const std::string& name, const std::string& value) {
  if (metadata.contains(name)) metadata[name] = value;
}

// "[N,C,H,W]", "[N,...,C]" or "NCHW" with its axes in the new order; empty if it names another number of axes.
std::string permuted_layout(std::string_view layout, const Perm& perm) {
  const bool is_list = layout.starts_with('[') && layout.ends_with(']');
  Strings axes = is_list ? split_list(layout.substr(1, layout.size() - 2)) : Strings();
  for (const char letter : is_list ? "" : layout) axes.emplace_back(1, letter);
  if (const auto gap = std::ranges::find(axes, "..."); gap != axes.end()) {
    const int64_t unnamed = std::max<int64_t>(perm.rank() + 1 - std::ssize(axes), 0);
    axes.insert(axes.erase(gap), unnamed, "?");
  }
  if (std::ssize(axes) != perm.rank()) return {};
  return is_list ? "[" + join(perm.apply(axes), ",") + "]" : join(perm.apply(axes), "");
}

void permute_layout(Metadata& metadata, const std::string& name, const Perm& perm) {
  metadata[name] = permuted_layout(value_of(metadata, name), perm);
  if (metadata[name].empty()) metadata.erase(name);
}

void edit_layouts(Metadata& metadata, const ModelEdit& edit) {
  Metadata kept;
  for (const PortEdits* ports : {&edit.inputs, &edit.outputs}) {
    for (const PortEdit& port : *ports) {
      const auto layout = metadata.find(prefixed(key::kLayout, port.name));
      if (layout == metadata.end() || !kept.insert(*layout).second) continue;
      if (port.perm) permute_layout(kept, layout->first, *port.perm);
    }
  }
  std::erase_if(metadata, [](const auto& entry) { return entry.first.starts_with(key::kLayout); });
  metadata.merge(kept);
}

// Keys that are in common use for a normalization, but in no agreed unit.
void drop_informal_scaling(Metadata& metadata) {
  drop(metadata, {"mean", "std", "image_mean", "image_std", "input_mean", "input_std", "rescale_factor"});
}

void edit_scaling(Metadata& metadata, const PortEdit& input) {
  if (!input.is_rescaled() && !input.reverses_channels && !input.is_recoded()) return;
  if (input.is_rescaled() || input.reverses_channels) drop_informal_scaling(metadata);

  std::optional<PixelScaling> scaling = model_info_scaling(metadata);
  if (!scaling && !conventional_scaling(metadata, 0)) {  // other conventions correct their own keys
    // A scaling that only follows from the exporter's name has no key to correct, so it is written out.
    scaling = implied_scaling(metadata);
    if (!scaling) {
      scaling = input.scaling_by_config;
    } else if (!input.before.quantization.empty()) {
      scaling.reset();
    }
  }
  if (scaling) {
    set_model_info_scaling(metadata, remaining_stored_scaling(*scaling, input));
  } else if (input.reverses_channels) {
    const std::string order = lowercase(value_of(metadata, key::kTakesRgb));
    update(metadata, key::kTakesRgb, order == "true" || order == "yes" ? "False" : "True");
  }
}

// Ultralytics' `args` are the options of its export.
void update_export_option(Metadata& metadata, const char* name, const Json& value) {
  Json options = parse_literal(value_of(metadata, "args"));
  if (!options.contains(name) || options[name] == value) return;
  options[name] = value;
  metadata["args"] = python_literal(options);
}

void edit_sizes(Metadata& metadata, const PortEdit& input) {
  constexpr int64_t kMostChannels = 4;
  const Ints shape = input.perm ? input.perm->inverse().apply(input.shape) : input.shape;
  if (shape.size() != 4) return drop(metadata, {"imgsz", "model_info orig_height", "model_info orig_width"});
  const auto holds_channels = [&](size_t axis) { return shape[axis] > 0 && shape[axis] <= kMostChannels; };
  const size_t height_axis = holds_channels(3) && !holds_channels(1) ? 1 : 2;
  const int64_t height = shape[height_axis];
  const int64_t width = shape[height_axis + 1];
  if (height > 0 && width > 0) {
    update(metadata, "imgsz", fmt::format("[{}, {}]", height, width));
    update(metadata, "model_info orig_height", std::to_string(height));
    update(metadata, "model_info orig_width", std::to_string(width));
  }
  if (shape[0] > 0) {
    update(metadata, "batch", std::to_string(shape[0]));
    update_export_option(metadata, "batch", shape[0]);
  }
  update_export_option(metadata, "dynamic", std::ranges::count(shape, -1) > 0);
}

// The keys that speak of "the input" mean the first one.
void edit_first_input(Metadata& metadata, const PortEdit* input) {
  if (input == nullptr) {
    drop_informal_scaling(metadata);
    return drop(metadata,
                {key::kMeans, key::kScales, key::kTakesRgb, "imgsz", "model_info layout", "model_info resize_type",
                 "model_info pad_value", "model_info orig_height", "model_info orig_width", "model_info model_type"});
  }
  edit_scaling(metadata, *input);
  if (input->is_resized) edit_sizes(metadata, *input);
  if (input->perm) permute_layout(metadata, "model_info layout", *input->perm);
}

bool changes_ports(const PortEdits& ports, size_t source_count) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].source_index != i || ports[i].is_edited()) return true;
  }
  return ports.size() != source_count;
}

bool changes_interface(const ModelEdit& edit) {
  return changes_ports(edit.inputs, edit.source.inputs.size()) ||
         changes_ports(edit.outputs, edit.source.outputs.size());
}

}  // namespace

bool changes_anything(const ModelEdit& edit) { return edit.changes_precision || changes_interface(edit); }

Metadata after_edits(Metadata metadata, const ModelEdit& edit) {
  if (edit.changes_precision) {
    if (Json options = parse_literal(value_of(metadata, "args")); options.is_object()) {
      const size_t dropped = options.erase("half") + options.erase("int8") + options.erase("quantize");
      if (dropped > 0) metadata["args"] = python_literal(options);
    }
  }
  if (!changes_interface(edit)) return metadata;
  edit_first_input(metadata, edit_of(edit.inputs, 0));
  edit_layouts(metadata, edit);
  for (const MetadataSupport* convention : metadata_conventions()) convention->follow_edit(metadata, edit);
  if (loses_ports(edit.outputs, edit.source.outputs.size())) {  // these say how to decode the outputs
    drop(metadata, {"model_info model_type", "end2end"});
    update_export_option(metadata, "nms", false);
  }
  return metadata;
}

}  // namespace opfit
