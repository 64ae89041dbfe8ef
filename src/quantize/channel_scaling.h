#pragma once

#include "quantize/statistics.h"

// What every kind of equalization needs: which layers let a factor for each channel pass, and which absorb it.
namespace opfit {

// Whether each channel of the result comes from the same channel of the input, and scales with it.
bool keeps_channels(const Node& n);
// Whether it is an activation function with f(s * x) = s * f(x) for positive s. A Relu6 counts, below its bound.
bool is_homogeneous(const Node& n);
bool has_own_weights(const Node& n);  // scaling weights that another layer uses too would make a second copy of them
bool reads_with_weights(const Node& n, Value x);

// Null unless the value has several channels, with ranges that a scale can cover.
const Statistics* channel_statistics(Value x, const Observations& seen);
Floats reaches(const Statistics& seen);  // each channel's largest magnitude
Floats inverses(Floats factors);

// Divides the weights for each input channel by its factor.
void divide_readers(Graph& graph, const std::vector<Node*>& readers, const Floats& factors);
// Scales the channels of the result of `node`, which has weights or is arithmetic with a constant.
void multiply_maker(Graph& graph, Node& node, const Floats& factors);

}  // namespace opfit
