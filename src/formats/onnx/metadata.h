#pragma once

#include "formats/common/metadata.h"

namespace opfit::onnx {

Metadata read_metadata(const Model& model);
void store_metadata(Model& model, const Metadata& metadata);  // where the writer finds it

}  // namespace opfit::onnx
