#pragma once

// A file may say which PyTorch module each layer came from. Its reader then leaves two lists of equal length in the
// extras of the main graph.
namespace opfit {

constexpr const char* kModuleLayers = "module_layers";  // names of layers; one may occur several times
constexpr const char* kModulePaths = "module_paths";    // for each, a module such as "backbone.layer1.0.conv1"

}  // namespace opfit
