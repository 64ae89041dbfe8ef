#include "formats/onnx/metadata.h"

#include "formats/onnx/fields.h"

namespace opfit::onnx {

Metadata read_metadata(const Model& model) {
  Metadata metadata;
  if (const std::string doc = model.extras.text(kDoc, ""); !doc.empty()) metadata[metadata_key::kDoc] = doc;
  const Strings keys = model.extras.texts(kMetadataKeys);
  const Strings values = model.extras.texts(kMetadataValues);
  for (size_t i = 0; i < keys.size(); ++i) metadata[keys[i]] = decoded_from_text(values.at(i));
  return metadata;
}

void store_metadata(Model& model, const Metadata& metadata) {
  Strings keys;
  Strings values;
  for (const auto& [key, value] : metadata) {
    if (key == metadata_key::kDoc && is_text(value)) {
      model.extras.set({kDoc, value});
    } else if (is_text(key)) {
      keys.push_back(key);
      values.push_back(encoded_as_text(value));
    }
  }
  model.extras.set({kMetadataKeys, keys});
  model.extras.set({kMetadataValues, values});
}

}  // namespace opfit::onnx
