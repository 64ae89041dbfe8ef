#pragma once

#include "formats/common/modules.h"
#include "formats/onnx/messages.h"

// Finds the PyTorch module that a node came from, in the exporter's metadata and in the names of its weights.
namespace opfit::onnx {

Strings module_paths(const NodeMessage& node);  // such as "backbone.layer1.0.conv1"; two for a node that was fused

}  // namespace opfit::onnx
