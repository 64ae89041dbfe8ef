#include <algorithm>
#include <sstream>

#include "formats/common/json.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/metadata.h"
#include "support/words.h"

// The ModelMetadata table, which TFLite's Task and Support libraries read.
namespace opfit::tflite {
namespace {

namespace key = metadata_key;

constexpr const char* kLabelFile = "labels.txt";

// The key of the first label file that `table` or any part of it names.
std::string label_file_in(const Json& table) {
  const Json type = part_at(table, "/type");
  const Json name = part_at(table, "/name");
  if ((type == "TENSOR_AXIS_LABELS" || type == "TENSOR_VALUE_LABELS") && name.is_string()) {
    return prefixed(key::kFile, name.get<std::string>());
  }
  for (const Json& part : table) {
    if (std::string found = part.is_structured() ? label_file_in(part) : ""; !found.empty()) return found;
  }
  return {};
}

Strings class_names(const Metadata& metadata) {
  const std::string file = value_of(metadata, label_file_in(parse_json(value_of(metadata, kMetadataTable))));
  Strings names;
  std::istringstream lines{std::string(without_bom(file))};
  for (std::string line; std::getline(lines, line);) names.emplace_back(trimmed(line));
  return names;
}

std::optional<PixelScaling> scaling_of_tensor(const Json& tensor_metadata) {
  for (const Json& unit : part_at(tensor_metadata, "/process_units")) {
    if (part_at(unit, "/options_type") != "NormalizationOptions") continue;
    std::optional<PixelScaling> scaling =
        checked_scaling(numbers_in(json_text(part_at(unit, "/options/mean"))),
                        numbers_in(json_text(part_at(unit, "/options/std"))), kMetadataTable);
    if (scaling && part_at(tensor_metadata, "/content/content_properties/color_space") == "RGB") scaling->is_rgb = true;
    return scaling;
  }
  return std::nullopt;
}

std::optional<PixelScaling> scaling_of_input(const Metadata& metadata, size_t index) {
  const Json table = parse_json(value_of(metadata, kMetadataTable));
  std::optional<PixelScaling> scaling =
      scaling_of_tensor(part_at(table, fmt::format("/subgraph_metadata/0/input_tensor_metadata/{}", index)));
  if (!scaling || scaling->is_rgb || index > 0) return scaling;
  // The table has no word for BGR, but other keys may say it of the first input.
  if (const std::optional<PixelScaling> other = model_info_scaling(metadata)) scaling->is_rgb = other->is_rgb;
  return scaling;
}

Floats repeated(const Floats& numbers, size_t count) {
  return numbers.size() == 1 ? Floats(count, numbers[0]) : numbers;
}

// The Task library wants as many means as deviations.
Json normalization_unit(const PixelScaling& scaling) {
  const size_t count = std::max(scaling.mean.size(), scaling.scale.size());
  return {{"options_type", "NormalizationOptions"},
          {"options", {{"mean", repeated(scaling.mean, count)}, {"std", repeated(scaling.scale, count)}}}};
}

// Attaches the labels to the first output that has an axis as long as their list, or else to the graph.
void add_label_file(Metadata& metadata, Json& graph, const Strings& names, const PortShapes& ports) {
  metadata[prefixed(key::kFile, kLabelFile)] = join(names, "\n") + "\n";
  const auto output = std::ranges::find_if(
      ports.outputs, [&](const Ints& shape) { return std::ranges::count(shape, std::ssize(names)) > 0; });
  Json& owner = output == ports.outputs.end() ? graph : graph["output_tensor_metadata"][output - ports.outputs.begin()];
  owner["associated_files"].push_back({{"name", kLabelFile}, {"type", "TENSOR_AXIS_LABELS"}});
}

void add_facts(Metadata& metadata, const MetadataFacts& facts, const PortShapes& ports) {
  if (metadata.contains(kMetadataTable)) return;
  const Strings names = metadata.contains(prefixed(key::kFile, kLabelFile)) ? Strings() : facts.class_names;
  const std::optional<PixelScaling> scaling = ports.first_input_is_float ? facts.scaling : std::nullopt;
  if (names.empty() && !scaling) return;

  Json graph{{"input_tensor_metadata", Json::array_t(ports.inputs.size(), Json::object())},
             {"output_tensor_metadata", Json::array_t(ports.outputs.size(), Json::object())}};
  if (!names.empty()) add_label_file(metadata, graph, names, ports);
  if (scaling) {
    Json& input = graph["input_tensor_metadata"][0];
    input["process_units"].push_back(normalization_unit(*scaling));
    input["content"] = {{"content_properties_type", "ImageProperties"}, {"content_properties", Json::object()}};
    if (scaling->is_rgb == true) input["content"]["content_properties"]["color_space"] = "RGB";
  }
  metadata[kMetadataTable] = json_text({{"min_parser_version", "1.0.0"}, {"subgraph_metadata", Json::array({graph})}});
}

// One TensorMetadata of TFLITE_METADATA. Its normalization gives real values, whatever the element type.
void edit_tensor(Json& tensor, const PortEdit& port) {
  if (!port.is_edited()) return;
  tensor.erase("description");  // which tends to give the size and the range in words
  if (port.is_rescaled() || port.is_recoded() || port.reverses_channels) tensor.erase("stats");
  if (const std::optional<PixelScaling> scaling = scaling_of_tensor(tensor)) {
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

// `direction` is "input" or "output". The files of a tensor that is gone stay with the graph.
void edit_ports(Json& graph, const std::string& direction, const PortEdits& ports, size_t source_count) {
  const Json old = graph.value(direction + "_tensor_metadata", Json::array());
  Json& tensors = graph[direction + "_tensor_metadata"] = Json::array();
  for (const PortEdit& port : ports) {
    const size_t index = port.source_index.value_or(old.size());
    tensors.push_back(index < old.size() ? old.at(index) : Json{{"name", port.name}});
    if (index < old.size()) edit_tensor(tensors.back(), port);
  }
  if (!loses_ports(ports, source_count)) return;
  graph.erase(direction + "_tensor_groups");
  graph.erase(direction + "_process_units");
  graph.erase("custom_metadata");  // such as how MediaPipe decodes boxes
  for (size_t i = 0; i < old.size(); ++i) {
    if (edit_of(ports, i) != nullptr) continue;
    for (const Json& file : old.at(i).value("associated_files", Json::array()))
      graph["associated_files"].push_back(file);
  }
}

void follow_edit(Metadata& metadata, const ModelEdit& edit) try {
  if (!metadata.contains(kMetadataTable)) return;
  Json table = parse_json(metadata[kMetadataTable]);
  Json& graph = table.at("subgraph_metadata").at(0);
  edit_ports(graph, "input", edit.inputs, edit.source.inputs.size());
  edit_ports(graph, "output", edit.outputs, edit.source.outputs.size());
  const auto is_resized = [](const PortEdit& port) { return port.is_resized; };
  if (std::ranges::any_of(edit.inputs, is_resized)) graph.erase("custom_metadata");  // anchors, say
  metadata[kMetadataTable] = json_text(table);
} catch (const Json::exception&) {  // what cannot be read cannot be corrected
  metadata.erase(kMetadataTable);
}

bool describes_file(std::string_view name) {
  constexpr std::string_view kStarts[] = {"min_runtime_version", "CONVERSION_METADATA", "reduced_precision_support",
                                          "keep_stablehlo_constant"};
  return extra::is_positional_metadata(name) ||
         std::ranges::any_of(kStarts, [&](std::string_view start) { return name.starts_with(start); });
}

}  // namespace

constinit const MetadataSupport kMetadataSupport{
    .read = read_metadata,
    .store = store_metadata,
    .add_facts = add_facts,
    .added_keys = [] { return std::vector<Strings>{Strings{kMetadataTable, prefixed(key::kFile, kLabelFile)}}; },
    .precedence = 2,
    .class_names = class_names,
    .scaling = scaling_of_input,
    .follow_edit = follow_edit,
    .describes_file = describes_file,
};

}  // namespace opfit::tflite
