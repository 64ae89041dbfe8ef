#pragma once

#include "compile/quantize.h"

namespace opfit {

// The quantize step for int4, dynamic and int8-weights.
Quantized quantize_weights(Model& model, const Scheme& scheme, const QuantizeInputs& in);

// How a graph stores its weights.
struct StoredWeights {
  int64_t floats = 0;         // the number of values in its large float32 constants
  int64_t integer_bytes = 0;  // of its 4-bit and 8-bit constants
};
StoredWeights stored_weights(const Graph& graph);

// Legalizing unpacks the weights of each layer that the target cannot run on integer weights. `before` is from before
// that. Refuses if nearly all were unpacked, since the file is then no smaller, and warns if a good share were.
void check_weights_stay_quantized(const StoredWeights& before, const Graph& lowered, const Profile& target,
                                  QuantizeMode mode, Quantized& quantized);

}  // namespace opfit
