#include "formats/metadata_edits.h"

#include <algorithm>

#include "formats/metadata_conventions.h"
#include "support/words.h"

namespace opfit {
namespace {

namespace key = metadata_key;
using Edits = std::vector<PortEdit>;

const PortEdit* edit_of(const Edits& ports, size_t source_index) {
  const auto found = std::ranges::find(ports, std::optional(source_index), &PortEdit::source_index);
  return found == ports.end() ? nullptr : &*found;
}

bool loses_ports(const Edits& ports, size_t source_count) {
  return std::ranges::count(ports, std::optional<size_t>(), &PortEdit::source_index) + source_count > ports.size();
}

void drop(Metadata& metadata, std::initializer_list<const char*> keys) {
  for (const char* name : keys) metadata.erase(name);
}

void update(Metadata& metadata, const std::string& name, const std::string& value) {
  if (metadata.contains(name)) metadata[name] = value;
}

// The scaling that gives `value * factor + shift` where `scaling` gave `value`.
PixelScaling followed_by(const PixelScaling& scaling, const Floats& factor, const Floats& shift) {
  const auto of_channel = [](const Floats& numbers, size_t channel, double fallback) {
    return numbers.empty() ? fallback : numbers[channel % numbers.size()];
  };
  PixelScaling result{.mean = {}, .scale = {}, .is_rgb = scaling.is_rgb};
  for (size_t i = 0; i < std::max({scaling.mean.size(), scaling.scale.size(), factor.size(), shift.size()}); ++i) {
    const double scale = of_channel(scaling.scale, i, 1) / of_channel(factor, i, 1);
    result.scale.push_back(static_cast<float>(scale));
    result.mean.push_back(static_cast<float>(of_channel(scaling.mean, i, 0) - of_channel(shift, i, 0) * scale));
  }
  return result;
}

// What is left for the caller to do, now that the model does some of it. Both give real values.
PixelScaling remaining_scaling(const PixelScaling& scaling, const PortEdit& input) {
  PixelScaling result = followed_by(scaling, input.scale, input.mean);
  if (!input.reverses_channels) return result;
  std::ranges::reverse(result.mean);
  std::ranges::reverse(result.scale);
  if (result.is_rgb) result.is_rgb = !*result.is_rgb;
  return result;
}

// The same for software that knows nothing of quantization, and so needs stored values.
PixelScaling remaining_stored_scaling(PixelScaling scaling, const PortEdit& input) {
  if (const Quantization& q = input.before.quantization; q.scales.size() == 1) {
    scaling = followed_by(scaling, {q.scale()}, {-q.scale() * static_cast<float>(q.zero_point())});
  }
  scaling = remaining_scaling(scaling, input);
  if (const Quantization& q = input.after.quantization; q.scales.size() == 1) {
    scaling = followed_by(scaling, {1 / q.scale()}, {static_cast<float>(q.zero_point())});
  }
  return scaling;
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
  for (const Edits* ports : {&edit.inputs, &edit.outputs}) {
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

void edit_onnx_scaling(Metadata& metadata, const PortEdit& input) {
  if (input.reverses_channels) {
    const std::string order = lowercase(value_of(metadata, key::kPixelFormat));
    if (order == "rgb8" || order == "bgr8") metadata[key::kPixelFormat] = order == "rgb8" ? "Bgr8" : "Rgb8";
  }
  if (!input.is_rescaled() && !input.is_recoded()) return;
  const std::optional<PixelScaling> before = onnx_scaling(metadata);
  metadata.erase(key::kPixelRange);
  if (!before) return;
  const PixelScaling after = remaining_stored_scaling(*before, input);
  const auto are_all = [](const Floats& numbers, float wanted) {
    return std::ranges::all_of(numbers, [&](float number) { return std::abs(number - wanted) < 1e-3F; });
  };
  for (const char* range : {"NominalRange_0_255", "Normalized_0_1", "Normalized_1_1"}) {
    const PixelScaling named = onnx_scaling({{key::kPixelRange, range}}).value_or(PixelScaling());
    if (are_all(after.mean, named.mean[0]) && are_all(after.scale, named.scale[0])) metadata[key::kPixelRange] = range;
  }
}

void edit_scaling(Metadata& metadata, const PortEdit& input) {
  if (!input.is_rescaled() && !input.reverses_channels && !input.is_recoded()) return;
  if (input.is_rescaled() || input.reverses_channels) drop_informal_scaling(metadata);

  std::optional<PixelScaling> scaling = model_info_scaling(metadata);
  if (!scaling) {
    // One that only follows from the exporter's name cannot be corrected, so it is spelled out.
    scaling = scaling_of_input(metadata, 0);
    const bool is_implied = scaling && scaling->origin != key::kTflite && scaling->origin != key::kPixelRange;
    if (!scaling) {
      scaling = input.scaling_by_config;
    } else if (!is_implied || !input.before.quantization.empty()) {
      scaling.reset();
    }
  }
  if (scaling) {
    set_model_info_scaling(metadata, remaining_stored_scaling(*scaling, input));
  } else if (input.reverses_channels) {
    const std::string order = lowercase(value_of(metadata, key::kTakesRgb));
    update(metadata, key::kTakesRgb, order == "true" || order == "yes" ? "False" : "True");
  }
  edit_onnx_scaling(metadata, input);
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
                {key::kMeans, key::kScales, key::kTakesRgb, key::kPixelFormat, key::kPixelRange,
                 "Image.ColorSpaceGamma", "imgsz", "model_info layout", "model_info resize_type",
                 "model_info pad_value", "model_info orig_height", "model_info orig_width", "model_info model_type"});
  }
  edit_scaling(metadata, *input);
  if (input->is_resized) edit_sizes(metadata, *input);
  if (input->perm) permute_layout(metadata, "model_info layout", *input->perm);
}

// One TensorMetadata of TFLITE_METADATA. Its normalization gives real values, whatever the element type.
void edit_tflite_tensor(Json& tensor, const PortEdit& port) {
  if (!port.is_edited()) return;
  tensor.erase("description");  // which tends to give the size and the range in words
  if (port.is_rescaled() || port.is_recoded() || port.reverses_channels) tensor.erase("stats");
  if (const std::optional<PixelScaling> scaling = tflite_scaling(tensor)) {
    for (Json& unit : tensor["process_units"]) {
      if (unit["options_type"] == "NormalizationOptions") unit = normalization_unit(remaining_scaling(*scaling, port));
    }
  }
  if (port.perm && tensor.contains("dimension_names")) {
    const auto names = tensor["dimension_names"].get<Strings>();
    tensor.erase("dimension_names");
    if (std::ssize(names) == port.perm->rank()) tensor["dimension_names"] = port.perm->apply(names);
  }
  if (!tensor.contains("content")) return;
  Json& content = tensor["content"];
  if (content.contains("content_properties")) {
    if (port.reverses_channels) content["content_properties"].erase("color_space");  // the schema has no BGR
    if (port.is_resized) content["content_properties"].erase("default_size");
  }
  if (port.perm && content.contains("range")) tensor.erase("content");  // a range of axes
}

// `side` is "input" or "output". The files of a tensor that is gone stay with the graph.
void edit_tflite_side(Json& graph, const std::string& side, const Edits& ports, size_t source_count) {
  const Json old = graph.value(side + "_tensor_metadata", Json::array());
  Json& tensors = graph[side + "_tensor_metadata"] = Json::array();
  for (const PortEdit& port : ports) {
    const size_t index = port.source_index.value_or(old.size());
    tensors.push_back(index < old.size() ? old.at(index) : Json{{"name", port.name}});
    if (index < old.size()) edit_tflite_tensor(tensors.back(), port);
  }
  if (!loses_ports(ports, source_count)) return;
  graph.erase(side + "_tensor_groups");
  graph.erase(side + "_process_units");
  graph.erase("custom_metadata");  // such as how MediaPipe decodes boxes
  for (size_t i = 0; i < old.size(); ++i) {
    if (edit_of(ports, i) != nullptr) continue;
    for (const Json& file : old.at(i).value("associated_files", Json::array()))
      graph["associated_files"].push_back(file);
  }
}

void edit_tflite(Metadata& metadata, const ModelEdit& edit) try {
  if (!metadata.contains(key::kTflite)) return;
  Json table = parse_json(metadata[key::kTflite]);
  Json& graph = table.at("subgraph_metadata").at(0);
  edit_tflite_side(graph, "input", edit.inputs, edit.source.inputs.size());
  edit_tflite_side(graph, "output", edit.outputs, edit.source.outputs.size());
  const auto is_resized = [](const PortEdit& port) { return port.is_resized; };
  if (std::ranges::any_of(edit.inputs, is_resized)) graph.erase("custom_metadata");  // anchors, say
  metadata[key::kTflite] = json_text(table);
} catch (const Json::exception&) {  // what cannot be read cannot be corrected
  metadata.erase(key::kTflite);
}

bool changes_ports(const Edits& ports, size_t source_count) {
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
  edit_tflite(metadata, edit);
  if (loses_ports(edit.outputs, edit.source.outputs.size())) {  // these say how to decode the outputs
    drop(metadata, {"model_info model_type", "end2end"});
    update_export_option(metadata, "nms", false);
  }
  return metadata;
}

}  // namespace opfit
