#pragma once

#include "formats/common/json.h"
#include "graph/tensor.h"

// The FlatBuffer in the entry TFLITE_METADATA, which TFLite's Support and Task libraries and MediaPipe read. Its JSON
// has the schema's names, as those libraries print it. Both functions refuse what does not follow the schema.
namespace opfit::tflite {

Json unpack_model_metadata(const Tensor& buffer);
Tensor pack_model_metadata(const Json& metadata);

}  // namespace opfit::tflite
