#pragma once

#include "formats/onnx/messages.h"

// PyTorch's exporter tells which module each node came from in ways that the node's name does not show.
namespace opfit::onnx {

// In the extras of the main graph: the names of such layers, and for each the path of a module of it.
constexpr const char* kModuleLayers = "module_layers";
constexpr const char* kModulePaths = "module_paths";

Strings module_paths(const NodeMessage& node);  // such as "backbone.layer1.0.conv1"; two for a node that was fused

}  // namespace opfit::onnx
