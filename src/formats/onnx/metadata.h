#pragma once

#include "formats/common/metadata_support.h"

namespace opfit::onnx {

extern const MetadataSupport kMetadataSupport;

Metadata read_metadata(const Model& model);
void store_metadata(Model& model, const Metadata& metadata);  // into the model's extras, for the writer

}  // namespace opfit::onnx
