#include "formats/tflite/custom_options.h"

#include <flatbuffers/flexbuffers.h>

#include "formats/common/ssd_postprocess.h"
#include "formats/tflite/extras.h"

namespace opfit::tflite {

Attributes custom_options(const Node& node) {
  if (!node.attributes.has(extra::kCustomOptions)) return {};
  const Tensor stored = node.attributes.tensor(extra::kCustomOptions);
  const Tensor aligned = Tensor::copy_of(DType::uint8, stored.shape(), stored.bytes());
  const std::span<const uint8_t> bytes = aligned.values<uint8_t>();
  std::vector<uint8_t> seen;
  if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &seen)) return {};
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes.data(), bytes.size()).AsMap();
  Attributes options;
  for (size_t i = 0; i < map.size(); ++i) {
    const std::string name = map.Keys()[i].AsKey();
    const flexbuffers::Reference value = map.Values()[i];
    if (value.IsFloat()) options.set({name, value.AsDouble()});
    if (value.IsIntOrUint() || value.IsBool()) options.set({name, value.AsInt64()});
  }
  return options;
}

void complete_detection_options(Node& node) {
  Attributes options = custom_options(node);
  if (!options.has("max_detections") || options.has("detections_per_class")) return;
  options.set({"detections_per_class", kDetectionsPerClass});
  flexbuffers::Builder builder;
  builder.Map([&] {
    for (const Attribute& option : options) {
      if (const auto* number = std::get_if<double>(&option.value)) {
        builder.Float(option.name.c_str(), static_cast<float>(*number));
      } else {
        builder.Int(option.name.c_str(), std::get<int64_t>(option.value));
      }
    }
  });
  builder.Finish();
  const std::vector<uint8_t>& bytes = builder.GetBuffer();
  node.attributes.set(
      {extra::kCustomOptions, Tensor::copy_of(DType::uint8, {std::ssize(bytes)}, std::as_bytes(std::span(bytes)))});
}

}  // namespace opfit::tflite
