#include <algorithm>
#include <cmath>

#include "formats/common/json.h"
#include "formats/onnx/metadata.h"
#include "support/words.h"

namespace opfit::onnx {
namespace {

// From ONNX's specification. They describe the first input.
constexpr const char* kPixelFormat = "Image.BitmapPixelFormat";
constexpr const char* kPixelRange = "Image.NominalPixelRange";
constexpr const char* kGamma = "Image.ColorSpaceGamma";

std::optional<PixelScaling> stated_scaling(const Metadata& metadata) {
  const std::string range = lowercase(value_of(metadata, kPixelRange));
  PixelScaling scaling{.origin = kPixelRange};
  if (range == "normalized_0_1") {
    scaling.scale = {255};
  } else if (range == "normalized_1_1") {
    scaling.mean = scaling.scale = {127.5};
  } else if (range != "nominalrange_0_255") {
    return std::nullopt;
  }
  const std::string order = lowercase(value_of(metadata, kPixelFormat));
  if (order == "rgb8" || order == "bgr8") scaling.is_rgb = order == "rgb8";
  return scaling;
}

void edit_scaling(Metadata& metadata, const PortEdit& input) {
  if (input.reverses_channels) {
    const std::string order = lowercase(value_of(metadata, kPixelFormat));
    if (order == "rgb8" || order == "bgr8") metadata[kPixelFormat] = order == "rgb8" ? "Bgr8" : "Rgb8";
  }
  if (!input.is_rescaled() && !input.is_recoded()) return;
  const std::optional<PixelScaling> before = stated_scaling(metadata);
  metadata.erase(kPixelRange);
  if (!before) return;
  const PixelScaling after = remaining_stored_scaling(*before, input);
  const auto are_all = [](const Floats& numbers, float wanted) {
    return std::ranges::all_of(numbers, [&](float number) { return std::abs(number - wanted) < 1e-3F; });
  };
  for (const char* range : {"NominalRange_0_255", "Normalized_0_1", "Normalized_1_1"}) {
    const PixelScaling named = stated_scaling({{kPixelRange, range}}).value_or(PixelScaling());
    if (are_all(after.mean, named.mean[0]) && are_all(after.scale, named.scale[0])) metadata[kPixelRange] = range;
  }
}

void follow_edit(Metadata& metadata, const ModelEdit& edit) {
  if (const PortEdit* input = edit_of(edit.inputs, 0)) return edit_scaling(metadata, *input);
  for (const char* key : {kPixelFormat, kPixelRange, kGamma}) metadata.erase(key);
}

void add_facts(Metadata& metadata, const MetadataFacts& facts, const PortShapes& /*ports*/) {
  const Strings& names = facts.class_names;
  Json dictionary;
  for (size_t i = 0; i < names.size(); ++i) dictionary[std::to_string(i)] = names[i];
  if (!names.empty()) metadata.emplace(metadata_key::kClassNames, python_literal(dictionary));
}

}  // namespace

constinit const MetadataSupport kMetadataSupport{
    .read = read_metadata,
    .store = store_metadata,
    .add_facts = add_facts,
    .added_keys = [] { return std::vector<Strings>{Strings{metadata_key::kClassNames}}; },
    .scaling = [](const Metadata& metadata,
                  size_t input) { return input == 0 ? stated_scaling(metadata) : std::nullopt; },
    .follow_edit = follow_edit,
    .describes_file =
        [](std::string_view key) { return key.starts_with("onnx.infer") || key.starts_with("onnx.quant."); },
};

}  // namespace opfit::onnx
