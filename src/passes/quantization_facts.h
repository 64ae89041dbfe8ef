#pragma once

#include "ops/builder.h"

// What the passes on quantization ask of encodings and ops.
namespace opfit {

// One positive scale, in a kind that runtimes have integer kernels for.
bool suits_activations(const Encoding& encoding);

// The real values at the two ends of an encoding that has one scale.
Clip real_range(const Encoding& encoding);
// Whether a Clip changes no value once the result is rounded to the encoding.
bool is_implied_by(const Clip& clip, const Encoding& encoding);

// Whether each output element is one of the input elements, chosen by its place or by its order. Such an op gives
// the same result before and after any mapping that keeps order. A Pad's own value is not looked at.
bool only_selects(const Node& node);
// How many of its leading inputs such an op selects from.
size_t selected_inputs(const Node& node);

}  // namespace opfit
