#pragma once

#include "graph/graph.h"

// Works around faults of OpenVINO's CPU device in quantized convolutions and matrix products ("products" below). These
// functions all run on IR layers, not on core ops.
namespace opfit::openvino {

// Splits int8 weights that can saturate (see common/saturation.h) into two parts that cannot, and applies both to the
// layer's input. The file holds the weights once: OpenVINO computes the parts as it loads. A product of two activations
// has no weights to split, and is kept in float.
void avoid_saturation(Graph& graph);

// OpenVINO's low-precision passes lose the zero point of a transposed convolution's weights. This keeps such layers in
// float.
void protect_zero_points(Graph& graph);

// Undoes both changes, so that a file that is read back has its plain layers again.
void restore_products(Graph& graph);

// Whether a MatMul has 8-bit weights that stay compressed until it runs, in float.
bool has_compressed_product(const Graph& graph);

}  // namespace opfit::openvino
