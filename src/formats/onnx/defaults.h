#pragma once

#include "graph/model.h"

// Inputs with a default: initializers that the graph also lists as inputs. They are read as constants, with the input's
// declaration among their extras, and such a constant is written as an input again.
namespace opfit::onnx {

constexpr const char* kInputDeclaration = "input_declaration";  // the ValueInfoProto

// Before importing. Puts each default that `stays` accepts behind a node which hides its value from every pass, and
// makes plain constants of the others. Returns the names of those.
Strings hide_defaults(Graph& graph, const std::function<bool(Value)>& stays);
bool hides_default(const Node& node);

// Takes those nodes out again.
void reveal_defaults(Graph& graph);

}  // namespace opfit::onnx
