#pragma once

#include "formats/common/import.h"

namespace opfit::onnx::importing {

Outcome import_if(Builder& b, const Node& n);

// A core value has a single rank, but the branches of an If may give different ranks: that is how PyTorch exports
// squeeze(). If the later layers are valid for only one branch, the source model cannot run the other either, so the If
// is marked to always take the valid one. Returns notes for the user.
Strings settle_uneven_branches(Graph& graph);

}  // namespace opfit::onnx::importing
