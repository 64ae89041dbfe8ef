#pragma once

#include "quantize/quantizer.h"

// Quantizes a model's weights, and leaves its activations in float.
namespace opfit {

struct WeightScheme {
  int bits = 8;                // of dense layers and embedding tables: 4 or 8. Convolutions always get 8
  bool zero_points = true;     // for blocks of 4 bits
  bool rounds_inputs = false;  // the runtime may round a layer's input to 8 bits on the fly, to use integer kernels
  Scheme int8;                 // the target's rules for 8-bit weights, and the layers to leave alone

  bool keeps_float(const Node& node) const { return int8.keep_float && int8.keep_float(node); }
};

struct WeightSummary {
  int64_t in_four_bits = 0;  // numbers of weights
  int64_t in_eight_bits = 0;
  size_t samples = 0;  // that calibration used
};

// Takes a model's entry points, in float32. `data` is for the first, and may be empty. With samples, each 4-bit weight
// makes up for the rounding errors of others.
WeightSummary quantize_weights_only(const std::vector<Graph*>& graphs, const WeightScheme& scheme,
                                    const CalibrationData& data);

// Smaller weights save nothing, and are often the sensitive ones.
inline bool is_large_float_constant(Value x) {
  return x.is_constant() && x.dtype() == DType::float32 && x.constant().count() >= 1024;
}

}  // namespace opfit
