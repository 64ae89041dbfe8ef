#pragma once

#include "compile/quantize.h"

namespace opfit {

// The quantize step for int4, dynamic and int8-weights.
Quantized quantize_weights(Model& model, const Scheme& scheme, const QuantizeInputs& in);

}  // namespace opfit
