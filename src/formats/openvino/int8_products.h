#pragma once

#include "graph/graph.h"

// Forms of quantized convolutions and matrix products that OpenVINO's CPU device gets right. All of these work on
// IR's own layers.
namespace opfit::openvino {

// Splits int8 weights that can saturate into two halves that cannot, and applies both to the layer's input. The file
// holds the weights once: OpenVINO works out the halves as it loads. A product of two activations has no weights to
// split, and is kept from the integer kernels.
void avoid_saturation(Graph& graph);

// OpenVINO's low-precision passes lose the zero point of a transposed convolution's weights. Keeps them away from it.
void protect_zero_points(Graph& graph);

// Undoes both changes, so that a file that is read back has its plain layers again.
void restore_products(Graph& graph);

// Whether a MatMul has 8-bit weights that stay compressed until it runs, in float.
bool has_compressed_product(const Graph& graph);

}  // namespace opfit::openvino
