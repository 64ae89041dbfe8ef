#pragma once

#include "formats/common/lower.h"

// IR has no type for block-quantized weights. It writes them out: Convert, perhaps Subtract, Multiply, and a Reshape
// that joins the blocks. OpenVINO recognises those layers, and keeps the weights packed.
namespace opfit::openvino {

// Replaces those layers by DequantizeBlocks, in a model as read whose 16-bit floats have been widened.
void import_compressed_weights(Model& model);

std::vector<LoweringPattern> compressed_weight_patterns();

// OpenVINO rounds the inputs of such layers to 8 bits, unless an option in the file forbids that for the whole model.
// Says whether all of a lowered graph's block-quantized products allow it; nothing if it has none.
std::optional<bool> allows_rounded_inputs(const Graph& graph);

}  // namespace opfit::openvino
