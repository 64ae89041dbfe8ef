#pragma once

#include "graph/model.h"
#include "support/platform/file.h"

namespace opfit::onnx {

// As `write`. If the file would be larger than `most_bytes`, or the model has further entry points, its weights go into
// NAME.data beside it.
void write_within(const Model& model, StagedFiles& files, uint64_t most_bytes);

}  // namespace opfit::onnx
