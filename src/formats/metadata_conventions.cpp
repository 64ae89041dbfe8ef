#include "formats/metadata_conventions.h"

#include <algorithm>

#include "formats/common/json.h"
#include "formats/formats.h"

namespace opfit {
namespace {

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

Strings class_names(const Metadata& metadata) {
  for (const char* key : {metadata_key::kClassNames, "class_names", "classes", "labels"}) {
    if (Strings names = listed_names(parse_literal(value_of(metadata, key))); !names.empty()) return names;
  }
  for (const MetadataSupport* convention : metadata_conventions()) {
    if (Strings names = convention->class_names(metadata); !names.empty()) return names;
  }
  return {};
}

}  // namespace

std::vector<const MetadataSupport*> metadata_conventions() {
  std::vector<const MetadataSupport*> conventions;
  for (const Format* format : formats()) {
    if (format->metadata != nullptr) conventions.push_back(format->metadata);
  }
  std::ranges::stable_sort(conventions, std::greater(), &MetadataSupport::precedence);
  return conventions;
}

std::optional<PixelScaling> conventional_scaling(const Metadata& metadata, size_t input) {
  for (const MetadataSupport* convention : metadata_conventions()) {
    if (std::optional<PixelScaling> scaling = convention->scaling(metadata, input)) return scaling;
  }
  return std::nullopt;
}

std::optional<PixelScaling> implied_scaling(const Metadata& metadata) {
  if (value_of(metadata, "author") != "Ultralytics" || !metadata.contains("imgsz")) return std::nullopt;
  return PixelScaling{.scale = {255}, .is_rgb = true, .origin = "Ultralytics' metadata"};
}

std::optional<PixelScaling> scaling_of_input(const Metadata& metadata, size_t input) {
  const std::optional<PixelScaling> stated = conventional_scaling(metadata, input);
  return stated || input > 0 ? stated : implied_scaling(metadata);
}

Metadata with_convention(Metadata metadata, const MetadataSupport& convention, const PortShapes& ports) {
  convention.add_facts(metadata, {class_names(metadata), scaling_of_input(metadata, 0)}, ports);
  return metadata;
}

Metadata without_convention(const Metadata& metadata, const MetadataSupport& convention, const PortShapes& ports) {
  Metadata fewest = metadata;
  for (const Strings& group : convention.added_keys()) {
    Metadata fewer = fewest;
    for (const std::string& name : group) fewer.erase(name);
    if (with_convention(fewer, convention, ports) == metadata) fewest = std::move(fewer);
  }
  return fewest;
}

}  // namespace opfit
