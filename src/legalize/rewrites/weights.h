#pragma once

#include "legalize/rewrites/parts.h"

// Weights that a rewrite makes up, or takes from others without rounding them again.
namespace opfit {

bool can_be_convolved(Value x);  // float, or quantized with a single scale

// Refuses weights that are out of proportion to any layer that they could replace.
void expect_modest_weights(const Ints& shape);

// Float32 `values` as weights of a layer that reads `x`. Quantized, the largest takes 127 steps unless `step` is given.
Value weights_for(Builder& b, Value x, const Tensor& values, double step = 0);

// Each says where a part of new weights is in the old ones.
struct Origins {
  std::function<int64_t(int64_t first, int64_t rest)> element;  // by flat index; -1 stands for zero
  int old_channel_axis = 0;
  int new_channel_axis = 0;
  std::function<int64_t(int64_t channel)> channel;  // which matters for scales; unset, each channel stays
};

// Constant weights or a bias, quantized or not, in a new shape.
Value rearranged(Builder& b, Value weights, const Ints& shape, const Origins& origins);
Value taken_channels(Builder& b, Value weights, const Ints& channels);  // along the first axis

// `x` as one channels-last image, with its last axis for the channels. A dynamic number of rows becomes the batch.
Value as_image(Builder& b, Value x);
Conv pointwise_conv(bool channels_last = true);

}  // namespace opfit
