#pragma once

#include "graph/model.h"

// Passes on graphs of core ops. Each also runs on subgraphs. Nodes that are still in a file's dialect, and the types of
// their inputs, are left alone.
namespace opfit {

// Repeats until nothing changes: folds constants and shapes, removes dead and duplicate nodes, folds scales, shifts and
// padding into convolutions and matrix products, and fuses decomposed activations and normalisations.
// Returns true if a second call is sure to change nothing.
bool simplify(Graph& graph);

// QDQ fusion: Dequantize, float op, Quantize becomes one op on quantized types, if all of its operands are quantized.
void fold_quantization(Graph& graph);
// The reverse, for formats whose ops take no quantized types.
void unfold_quantization(Graph& graph);
// Converts a quantized graph to float: no rounding is left, and the inputs and outputs are float32.
void remove_quantization(Graph& graph);

// Computes in float32 what was float16 or bfloat16. Inputs and outputs keep their types, through Casts.
void widen_half_precision(Graph& graph);

// Gives every spatial op the layout asked for, between Transposes, and then calls place_transposes.
void set_layout(Graph& graph, bool channels_last);
// Transpose propagation: moves Transposes, also through Reshapes, to where the fewest are needed, by a minimum cut.
void place_transposes(Graph& graph);
// Makes channels-first image inputs and outputs channels-last, by adding a Transpose. A port counts as an image because
// of the spatial ops that it reaches, never because of its shape. Lists the changed ports in the model's notes.
void make_boundary_channels_last(Model& model);
bool has_channels_first_port(const Graph& graph);  // whether that would change any

}  // namespace opfit
