#pragma once

#include "formats/common/modules.h"
#include "formats/onnx/messages.h"

// PyTorch's exporter tells which module each node came from in ways that the node's name does not show.
namespace opfit::onnx {

Strings module_paths(const NodeMessage& node);  // such as "backbone.layer1.0.conv1"; two for a node that was fused

}  // namespace opfit::onnx
