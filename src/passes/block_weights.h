#pragma once

#include "passes/rules.h"

namespace opfit {

// Fuse a DequantizeBlocks into the MatMul or Gather that reads it, and a bias into the product.
Rules block_weight_rules();

// Rebuilds a node that has block-quantized weights, with those weights as a float32 constant.
Value with_float_weights(Builder& b, const Node& node);
// Does that to every such node. Layers that shared their weights still do.
void dequantize_block_weights(Graph& graph);

}  // namespace opfit
