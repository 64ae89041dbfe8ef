#pragma once

#include "graph/model.h"

// Inputs with a default value: initializers that the graph also lists as inputs. They are read as constants that keep
// the input's declaration in their extras, and such a constant is written as an input again.
namespace opfit::onnx {

constexpr const char* kInputDeclaration = "input_declaration";  // the ValueInfoProto

// Importer says what these three do.
Strings hide_defaults(Graph& graph, const std::function<bool(Value)>& stays);
bool hides_default(const Node& node);
void reveal_defaults(Graph& graph);

}  // namespace opfit::onnx
