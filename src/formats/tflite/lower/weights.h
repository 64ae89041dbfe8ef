#pragma once

#include "formats/tflite/lower/operands.h"

namespace opfit::tflite::patterns {

// Which forms of weights the kernel of a convolution or a fully connected layer accepts.
struct WeightRules {
  std::string_view op;
  int channel_axis = 0;             // the output-channel axis, the only one that may have per-channel scales
  bool hybrid = false;              // int8 weights may be used with a float input
  bool hybrid_per_channel = false;  // such weights must then have per-channel scales
  // int8 kernels need weights with zero point 0. If the zero point cannot be subtracted exactly, the uint8 kernels are
  // used, unless this allows the weights to be requantized, which is lossy.
  bool rounds_again = false;
};

// A layer's tensors as its kernel takes them. There is always a bias.
struct Layer {
  Value x, weights, bias;
  Encoding result;  // the kernel's output: the node's, perhaps shifted between int8 and uint8
};

// `x` and `weights` are the node's first two inputs, in TFLite's order of axes.
Layer prepare_layer(Builder& b, const Node& n, Value x, Value weights, const WeightRules& rules);

}  // namespace opfit::tflite::patterns
