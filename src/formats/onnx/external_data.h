#pragma once

#include "support/platform/file.h"

// The files beside an ONNX model that hold its weights.
namespace opfit::onnx {

constexpr const char* kDataFiles = "external_data";  // in Model::extras: paths from the model's folder

// Where opfit writes the weights of a model that is too large for one file, or that several files share.
inline Path data_path(Path model) { return model += ".data"; }

}  // namespace opfit::onnx
