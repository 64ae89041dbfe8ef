#pragma once

#include "formats/common/import.h"

namespace opfit::onnx::importing {

Outcome import_if(Builder& b, const Node& n);

// Core values have one rank, but the branches of an If may give two: PyTorch exports squeeze() so. Where the layers
// after it are valid for only one of them, the source cannot run with the other either, and that one is marked to be
// taken. Returns what the user must be told.
Strings settle_uneven_branches(Graph& graph);

}  // namespace opfit::onnx::importing
