#pragma once

#include "support/platform/file.h"

// The files beside an ONNX model that hold its weights.
namespace opfit::onnx {

constexpr const char* kDataFiles = "external_data";  // a model's extra: their paths from its folder

// Of a model that opfit writes.
inline Path data_path(Path model) { return model += ".data"; }

}  // namespace opfit::onnx
