#pragma once

#include "formats/common/lower.h"

namespace opfit::onnx {

// Lowers each Attention together with the layers that split its heads, join them again and add to its caches, all of
// which ONNX's op can do itself. A lowering pattern could not, since the caches are results of other nodes.
void absorb_into_attention(Graph& graph, const LowerOptions& options);

}  // namespace opfit::onnx
