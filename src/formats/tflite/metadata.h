#pragma once

#include "formats/common/metadata_support.h"

namespace opfit::tflite {

constexpr const char* kMetadataTable = "TFLITE_METADATA";  // the key of the ModelMetadata table, held as JSON

extern const MetadataSupport kMetadataSupport;

Metadata read_metadata(const Model& model);                   // refuses a damaged archive
void store_metadata(Model& model, const Metadata& metadata);  // into the model's extras, for the writer

}  // namespace opfit::tflite
