#include "formats/onnx/modules.h"

#include "formats/common/wire_reader.h"
#include "support/words.h"

namespace opfit::onnx {
namespace {

// The exporter's two lists of scopes both run from the whole model down to the node itself, so the node's module is the
// second to last entry.

// "['', 'backbone', 'backbone.conv1', 'conv2d']"
std::string from_name_scopes(std::string_view list) {
  if (list.size() < 2) return {};
  const Strings scopes = split_list(list.substr(1, list.size() - 2));
  if (scopes.size() < 2 || scopes.rbegin()[1].size() < 2) return {};
  const std::string& quoted = scopes.rbegin()[1];
  return quoted.substr(1, quoted.size() - 2);
}

// ": Net/backbone: ResNet/backbone.conv1: Conv2d/conv2d: aten.conv2d.default"
std::string from_namespace(std::string_view text) {
  const Strings scopes = split_list(text, '/');
  return scopes.size() < 2 ? "" : scopes.rbegin()[1].substr(0, scopes.rbegin()[1].find(':'));
}

std::string stated_module(const NodeMessage& node) {
  std::string path;
  for (const std::string_view entry : node.metadata) {
    const auto [key, value] = read_entry(entry);
    if (key == "pkg.torch.onnx.name_scopes") return from_name_scopes(value);
    if (key == "namespace") path = from_namespace(value);
  }
  return path;
}

}  // namespace

// A Conv that the exporter has fused with a batch norm carries the batch norm's metadata, or none. Its weights are
// still named after the Conv's own module.
Strings module_paths(const NodeMessage& node) {
  constexpr std::string_view kWeight = ".weight";
  Strings paths;
  if (std::string stated = stated_module(node); !stated.empty()) paths.push_back(std::move(stated));
  if (!paths.empty() && !node.type.starts_with("Conv") && node.type != "Gemm") return paths;
  for (const std::string_view input : node.inputs) {
    if (input.ends_with(kWeight)) paths.emplace_back(input.substr(0, input.size() - kWeight.size()));
  }
  return paths;
}

}  // namespace opfit::onnx
