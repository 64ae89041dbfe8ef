#pragma once

#include "support/platform/file.h"

namespace opfit {

// Where a format with one entry point in each file keeps a further one: "model.prefill.onnx" beside "model.onnx".
inline Path entry_point_file(Path model, const std::string& entry_point) {
  return model.replace_extension(entry_point + model.extension().string());
}

}  // namespace opfit
