#pragma once

#include "graph/graph.h"

// An ONNX file writes an integer layer as a float one, between DequantizeLinear and QuantizeLinear.
namespace opfit::onnx {

// Whether ONNX Runtime copies a QuantizeLinear or DequantizeLinear to the layer's other side.
bool passes_quantizers(const Node& n);

// Whether a runtime can run the layer in integers: its float operands are dequantized, and its results quantized.
bool is_between_quantizers(const Node& n);

// Whether this is a DequantizeLinear whose result is needed as floats, and is also read by an integer layer.
bool has_mixed_readers(const Node& n);

// Gives each integer layer among mixed readers a DequantizeLinear of its own.
void separate_mixed_readers(Graph& graph);

}  // namespace opfit::onnx
