#include <algorithm>

#include "formats/openvino/metadata.h"

// The keys of OpenVINO's Model API.
namespace opfit::openvino {
namespace {

namespace key = metadata_key;

constexpr const char* kLabels = "model_info labels";

// The Model API splits labels at spaces. It would also scale the pixels for an input that is already quantized.
void add_facts(Metadata& metadata, const MetadataFacts& facts, const PortShapes& ports) {
  Strings names = facts.class_names;
  for (std::string& name : names) name = words_of(name).empty() ? "_" : join(words_of(name), "_");
  if (!names.empty()) metadata.emplace(kLabels, join(names, " "));
  if (!ports.first_input_is_float || metadata.contains(key::kMeans) || metadata.contains(key::kScales)) return;
  if (facts.scaling) set_model_info_scaling(metadata, *facts.scaling);
}

std::vector<Strings> added_keys() { return {{kLabels}, {key::kMeans, key::kScales, key::kTakesRgb}}; }

bool describes_file(std::string_view name) {
  constexpr std::string_view kStarts[] = {
      "rt_info/Runtime_version",        "rt_info/OpenVINO Runtime", "rt_info/MO_version", "rt_info/legacy_frontend",
      "rt_info/conversion_parameters/", "rt_info/optimization/",    "rt_info/nncf/"};
  return std::ranges::any_of(kStarts, [&](std::string_view start) { return name.starts_with(start); });
}

}  // namespace

constinit const MetadataSupport kMetadataSupport{
    .read = read_metadata,
    .store = store_metadata,
    .add_facts = add_facts,
    .added_keys = added_keys,
    .precedence = 1,
    .class_names = [](const Metadata& metadata) { return words_of(value_of(metadata, kLabels)); },
    .scaling = [](const Metadata& metadata,
                  size_t input) { return input == 0 ? model_info_scaling(metadata) : std::nullopt; },
    .describes_file = describes_file,
};

}  // namespace opfit::openvino
