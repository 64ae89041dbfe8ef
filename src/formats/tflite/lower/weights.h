#pragma once

#include "formats/tflite/lower/operands.h"

namespace opfit::tflite::patterns {

// How a convolution or a fully connected layer holds its weights.
struct WeightRules {
  std::string_view op;
  int channel_axis = 0;             // the axis of the outputs, and the only one that may have a scale for each entry
  bool hybrid = false;              // a float input may meet int8 weights
  bool hybrid_per_channel = false;  // such weights must then have a scale for each output
  // int8 kernels take no zero point in their weights. Where one cannot simply be subtracted, the uint8 kernels are
  // used, unless this allows the weights to be rounded again.
  bool rounds_again = false;
};

// A layer's tensors as its kernel takes them. There is always a bias.
struct Layer {
  Value x, weights, bias;
  Encoding result;  // the same real values as the node's output, perhaps in the other 8-bit kind
};

// `x` and `weights` are the node's first two inputs, in TFLite's order of axes.
Layer prepare_layer(Builder& b, const Node& n, Value x, Value weights, const WeightRules& rules);

}  // namespace opfit::tflite::patterns
