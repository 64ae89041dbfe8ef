#pragma once

#include "ops/builder.h"

// Queries on encodings and ops that the quantization passes share.
namespace opfit {

// Whether it has a single, positive scale, and a dtype that runtimes have integer kernels for.
bool suits_activations(const Encoding& encoding);

// The real values at the two ends of an encoding that has one scale.
Clip real_range(const Encoding& encoding);
// Whether a Clip changes no value once the result is rounded to the encoding.
bool is_implied_by(const Clip& clip, const Encoding& encoding);

// Whether the node only changes how values are stored: a Cast, Quantize, Dequantize or Reinterpret.
bool only_recodes(const Node& node);

// Whether each output element is one of the input elements, chosen by position (as in Slice) or by value (as in a max
// pool). Such an op commutes with any monotonic mapping, such as quantization. Ignores a Pad's fill value.
bool only_selects(const Node& node);
// How many of its leading inputs such an op selects from.
size_t selected_inputs(const Node& node);

}  // namespace opfit
