#pragma once

#include "graph/model.h"

// Passes on core graphs. Each also treats bodies, and leaves a file's own nodes, and the types that they read, alone.
namespace opfit {

// Until nothing changes: folds constants and shapes, drops dead and repeated nodes, folds scales, shifts and padding
// into convolutions and matrix products, and recognises activations and normalisations that were written out.
void simplify(Graph& graph);

// Dequantize, float op, Quantize becomes one op on quantized types, wherever the op is quantized all through.
void fold_quantization(Graph& graph);
// The reverse, for formats whose ops take no quantized types.
void unfold_quantization(Graph& graph);
// Makes a float graph of a quantized one: no rounding is left, and the boundary is float32.
void remove_quantization(Graph& graph);

// Computes in float32 what was float16 or bfloat16. The boundary keeps its types, through Casts.
void widen_half_precision(Graph& graph);

// Gives every spatial op the layout asked for, between Transposes, and then calls place_transposes.
void set_layout(Graph& graph, bool channels_last);
// Moves Transposes, through reshapes too, to where the fewest are needed: a minimum cut.
void place_transposes(Graph& graph);
// Makes the inputs and outputs that are channels-first images channels-last, by a Transpose at the boundary. An
// image is told by the spatial ops that it reaches, never by its shape. Says which ports changed in the notes.
void make_boundary_channels_last(Model& model);

}  // namespace opfit
