#pragma once

#include "formats/common/metadata.h"

namespace opfit::tflite {

Metadata read_metadata(const Model& model);                   // refuses a damaged archive
void store_metadata(Model& model, const Metadata& metadata);  // where the writer finds it

}  // namespace opfit::tflite
