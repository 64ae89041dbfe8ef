#pragma once

#include "formats/tflite/read_tensor.h"
#include "graph/block_weights.h"

// Blockwise quantization: int4 weights with a float16 scale for each block of a row. In the file, the weights name the
// tensor of their scales. In the graph, the scales are attributes of the layer, since layers may give one constant
// different scales.
namespace opfit::tflite {

constexpr const char* kBlockScales = "#block_scales";  // [rows, blocks]
constexpr size_t kBlockwiseInput = 1;
constexpr uint8_t kBlockwiseDetails = 2;  // among the kinds of QuantizationDetails

namespace field::blockwise {
enum BlockwiseQuantization : uint8_t { scales, zero_points, block_size, block_shape };
}

bool may_be_blockwise(const Node& layer, size_t input);

// The scales of a layer's weights, which are `tensor` among a subgraph's `tensors`. Null unless they are blockwise, in
// the form that LiteRT runs on a CPU. Refuses sizes that do not agree.
Tensor read_block_scales(const TensorReader& reader, const std::vector<Table>& tensors, const Table& tensor);

// Whether the layer computes floats from 4-bit weights, with a scale for each block, for each row or for all.
bool has_four_bit_weights(const Node& layer);
BlockWeights four_bit_weights_of(const Node& layer);

}  // namespace opfit::tflite
