#pragma once

#include "formats/tflite/lower/operands.h"

// The steps of `finish`. They work on TFLite's own nodes.
namespace opfit::tflite::patterns {

// Moves the quantization that a Reinterpret gives or takes into the port beside it. Elsewhere it becomes a CAST.
void absorb_reinterpretations(Graph& graph, bool ports_may_change);

// Where int8 kernels meet uint8 tensors, makes those int8 too, so that no QUANTIZE stands between each pair of layers.
void spread_int8(Graph& graph);

// The lowest version of a builtin op that covers the node's types and options.
int lowest_version(const Node& node);

// The lowest version that the runtimes which compute the node wrongly refuse to load. It holds even for a node that is
// written as it was read.
int lowest_safe_version(const Node& node);

}  // namespace opfit::tflite::patterns
