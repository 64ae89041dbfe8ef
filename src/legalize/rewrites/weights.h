#pragma once

#include "legalize/rewrites/parts.h"

// Helpers for weights that a rewrite creates, or rearranges from existing ones without quantizing them again.
namespace opfit {

bool can_be_convolved(Value x);  // float, or quantized with a single scale

// Throws a Refusal if new weights of this shape would be unreasonably large.
void expect_modest_weights(const Ints& shape);

// For weights that ignore some elements of `x` by multiplying them by 0. Throws a Refusal if `x` may hold an infinity
// or NaN, which would then spoil the other elements' results.
void expect_finite(Value x);

// Makes float32 `values` the weights of a layer that reads `x`. If `x` is quantized, so are they: with the scale `step`
// if given, else so that the largest is stored as 127.
Value weights_for(Builder& b, Value x, const Tensor& values, double step = 0);

// Maps each element and channel of new weights to its source in the old ones.
struct Origins {
  // Gives the old flat index for an index on the new first axis and a flat index over the rest. -1 stands for zero.
  std::function<int64_t(int64_t first, int64_t rest)> element;
  int old_channel_axis = 0;
  int new_channel_axis = 0;
  std::function<int64_t(int64_t channel)> channel;  // the old channel, for its scale; unset: the same channel
  // In place of `element`, where the new weights are all the old ones among zeros: the new flat index for an old one.
  std::function<int64_t(int64_t index)> destination;
};

// Constant weights or a bias, quantized or not, in a new shape.
Value rearranged(Builder& b, Value weights, const Ints& shape, const Origins& origins);
Value taken_channels(Builder& b, Value weights, const Ints& channels);  // along the first axis

// `x` as one channels-last image, with its last axis for the channels. A dynamic number of rows becomes the batch.
Value as_image(Builder& b, Value x);
Conv pointwise_conv(bool channels_last = true);

}  // namespace opfit
