#pragma once

#include "formats/tflite/lower/operands.h"

// The steps of `finish`. They work on TFLite's own nodes.
namespace opfit::tflite::patterns {

// Removes each Reinterpret at an input or output of the graph, by moving its quantization into the port. Any other
// becomes a CAST.
void absorb_reinterpretations(Graph& graph, bool ports_may_change);

// In a graph that mixes int8 kernels with uint8 activations, makes those activations int8 too, so that no QUANTIZE is
// needed between each pair of layers.
void spread_int8(Graph& graph);

// The lowest version of a builtin op that covers the node's types and options.
int lowest_version(const Node& node);

// The lowest version that is too new for the runtimes which would compute the node wrongly, so that they refuse to load
// it. This applies even to a node that is written as it was read.
int lowest_safe_version(const Node& node);

}  // namespace opfit::tflite::patterns
