#include "formats/metadata_conventions.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "formats/onnx/onnx.h"
#include "formats/openvino/openvino.h"
#include "formats/tflite/tflite.h"
#include "support/words.h"

namespace opfit {
namespace {

namespace key = metadata_key;

constexpr const char* kLabelFile = "labels.txt";

// Null where the path leads nowhere.
Json part_at(const Json& value, const std::string& path) {
  const Json::json_pointer pointer(path);
  return value.contains(pointer) ? value[pointer] : Json();
}

Strings words_of(const std::string& text) {
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

// A list of names, or a dictionary whose keys count from 0.
Strings listed_names(const Json& list) {
  Strings names;
  for (size_t i = 0; list.is_structured() && i < list.size(); ++i) {
    const Json name = part_at(list, fmt::format("/{}", i));
    if (!name.is_string()) return {};
    names.push_back(name.get<std::string>());
  }
  return names;
}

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
  for (const char* name : {key::kClassNames, "class_names", "classes", "labels"}) {
    if (Strings names = listed_names(parse_literal(value_of(metadata, name))); !names.empty()) return names;
  }
  const std::string file = value_of(metadata, label_file_in(parse_json(value_of(metadata, key::kTflite))));
  Strings names;
  std::istringstream lines{std::string(without_bom(file))};
  for (std::string line; std::getline(lines, line);) names.emplace_back(trimmed(line));
  return names.empty() ? words_of(value_of(metadata, key::kLabels)) : names;
}

Floats numbers_in(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '[' || c == ']' || c == ','; }, ' ');
  Floats numbers;
  for (const std::string& word : words_of(text))
    numbers.push_back(static_cast<float>(parse_number(word).value_or(NAN)));
  return numbers;
}

std::string text_of(const Floats& numbers) {
  Strings words;
  for (const float number : numbers) words.push_back(fmt::format("{}", number));
  return join(words, " ");
}

std::optional<PixelScaling> scaling_from(const Floats& mean, const Floats& scale, const char* origin) {
  const auto is_finite = [](float number) { return std::isfinite(number); };
  if ((mean.empty() && scale.empty()) || !std::ranges::all_of(mean, is_finite) ||
      !std::ranges::all_of(scale, is_finite) || std::ranges::count(scale, 0.0F) > 0) {
    return std::nullopt;
  }
  return PixelScaling{
      .mean = mean.empty() ? Floats{0} : mean, .scale = scale.empty() ? Floats{1} : scale, .origin = origin};
}

Floats repeated(const Floats& numbers, size_t count) {
  return numbers.size() == 1 ? Floats(count, numbers[0]) : numbers;
}

void add_for_onnx(Metadata& metadata) {
  const Strings names = class_names(metadata);
  Json dictionary;
  for (size_t i = 0; i < names.size(); ++i) dictionary[std::to_string(i)] = names[i];
  if (!names.empty()) metadata.emplace(key::kClassNames, python_literal(dictionary));
}

// The Model API splits labels at spaces. It would also scale the pixels for an input that is already quantized.
void add_for_openvino(Metadata& metadata, const PortShapes& ports) {
  Strings names = class_names(metadata);
  for (std::string& name : names) name = words_of(name).empty() ? "_" : join(words_of(name), "_");
  if (!names.empty()) metadata.emplace(key::kLabels, join(names, " "));
  if (!ports.first_input_is_float || metadata.contains(key::kMeans) || metadata.contains(key::kScales)) return;
  if (const std::optional<PixelScaling> scaling = scaling_of_input(metadata, 0)) {
    set_model_info_scaling(metadata, *scaling);
  }
}

// Labels go with the first output that has an axis of their number, or else with the graph.
void add_label_file(Metadata& metadata, Json& graph, const Strings& names, const PortShapes& ports) {
  metadata[prefixed(key::kFile, kLabelFile)] = join(names, "\n") + "\n";
  const auto output = std::ranges::find_if(
      ports.outputs, [&](const Ints& shape) { return std::ranges::count(shape, std::ssize(names)) > 0; });
  Json& owner = output == ports.outputs.end() ? graph : graph["output_tensor_metadata"][output - ports.outputs.begin()];
  owner["associated_files"].push_back({{"name", kLabelFile}, {"type", "TENSOR_AXIS_LABELS"}});
}

void add_for_tflite(Metadata& metadata, const PortShapes& ports) {
  if (metadata.contains(key::kTflite)) return;
  const Strings names = metadata.contains(prefixed(key::kFile, kLabelFile)) ? Strings() : class_names(metadata);
  const std::optional<PixelScaling> scaling = ports.first_input_is_float ? scaling_of_input(metadata, 0) : std::nullopt;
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
  metadata[key::kTflite] = json_text({{"min_parser_version", "1.0.0"}, {"subgraph_metadata", Json::array({graph})}});
}

// The keys that with_conventions may add, in the groups in which it adds them.
std::vector<Strings> conventional_keys(Dialect format) {
  if (format == onnx::kDialect) return {{key::kClassNames}};
  if (format == tflite::kDialect) return {{key::kTflite, prefixed(key::kFile, kLabelFile)}};
  return {{key::kLabels}, {key::kMeans, key::kScales, key::kTakesRgb}};
}

}  // namespace

std::optional<PixelScaling> model_info_scaling(const Metadata& metadata) {
  std::optional<PixelScaling> scaling = scaling_from(numbers_in(value_of(metadata, key::kMeans)),
                                                     numbers_in(value_of(metadata, key::kScales)), "model_info");
  const std::string order = lowercase(value_of(metadata, key::kTakesRgb));
  if (scaling && !order.empty()) scaling->is_rgb = order == "true" || order == "yes";
  return scaling;
}

std::optional<PixelScaling> onnx_scaling(const Metadata& metadata) {
  const std::string range = lowercase(value_of(metadata, key::kPixelRange));
  PixelScaling scaling{.origin = key::kPixelRange};
  if (range == "normalized_0_1") {
    scaling.scale = {255};
  } else if (range == "normalized_1_1") {
    scaling.mean = scaling.scale = {127.5};
  } else if (range != "nominalrange_0_255") {
    return std::nullopt;
  }
  const std::string order = lowercase(value_of(metadata, key::kPixelFormat));
  if (order == "rgb8" || order == "bgr8") scaling.is_rgb = order == "rgb8";
  return scaling;
}

std::optional<PixelScaling> tflite_scaling(const Json& tensor_metadata) {
  for (const Json& unit : part_at(tensor_metadata, "/process_units")) {
    if (part_at(unit, "/options_type") != "NormalizationOptions") continue;
    std::optional<PixelScaling> scaling =
        scaling_from(numbers_in(json_text(part_at(unit, "/options/mean"))),
                     numbers_in(json_text(part_at(unit, "/options/std"))), key::kTflite);
    if (scaling && part_at(tensor_metadata, "/content/content_properties/color_space") == "RGB") scaling->is_rgb = true;
    return scaling;
  }
  return std::nullopt;
}

std::optional<PixelScaling> scaling_of_input(const Metadata& metadata, size_t index) {
  const Json table = parse_json(value_of(metadata, key::kTflite));
  std::optional<PixelScaling> scaling =
      tflite_scaling(part_at(table, fmt::format("/subgraph_metadata/0/input_tensor_metadata/{}", index)));
  if (index > 0) return scaling;  // the other forms know one input only
  const std::optional<PixelScaling> model_info = model_info_scaling(metadata);
  if (scaling && model_info && !scaling->is_rgb) scaling->is_rgb = model_info->is_rgb;  // TFLite has no word for BGR
  if (!scaling) scaling = model_info;
  if (!scaling) scaling = onnx_scaling(metadata);
  if (!scaling && value_of(metadata, "author") == "Ultralytics" && metadata.contains("imgsz")) {
    scaling = {.scale = {255}, .is_rgb = true, .origin = "Ultralytics' metadata"};
  }
  return scaling;
}

void set_model_info_scaling(Metadata& metadata, const PixelScaling& scaling) {
  metadata[key::kMeans] = text_of(scaling.mean);
  metadata[key::kScales] = text_of(scaling.scale);
  if (scaling.is_rgb) metadata[key::kTakesRgb] = *scaling.is_rgb ? "True" : "False";
}

// The Task library wants as many means as deviations.
Json normalization_unit(const PixelScaling& scaling) {
  const size_t count = std::max(scaling.mean.size(), scaling.scale.size());
  return {{"options_type", "NormalizationOptions"},
          {"options", {{"mean", repeated(scaling.mean, count)}, {"std", repeated(scaling.scale, count)}}}};
}

Metadata with_conventions(Metadata metadata, Dialect format, const PortShapes& ports) {
  if (format == onnx::kDialect) add_for_onnx(metadata);
  if (format == openvino::kDialect) add_for_openvino(metadata, ports);
  if (format == tflite::kDialect) add_for_tflite(metadata, ports);
  return metadata;
}

Metadata without_conventions(const Metadata& metadata, Dialect format, const PortShapes& ports) {
  Metadata fewest = metadata;
  for (const Strings& group : conventional_keys(format)) {
    Metadata fewer = fewest;
    for (const std::string& name : group) fewer.erase(name);
    if (with_conventions(fewer, format, ports) == metadata) fewest = std::move(fewer);
  }
  return fewest;
}

}  // namespace opfit
