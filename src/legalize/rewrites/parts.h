#pragma once

#include "formats/common/arrays.h"
#include "legalize/rewrites/catalogue.h"

// Helpers that several rewrites share.
namespace opfit {

constexpr int kPlainRank = 4;  // the rank that every target supports

// A rewrite that makes new intermediate values has no scales for them, so it must skip quantized nodes.
bool is_quantized(const Node& node);

// Of 8 or 16 bits. A rewrite whose intermediate values could wrap leaves such a node to widen-integers first.
bool is_narrow_integer(Value x);

// Whether the op means the same on another dtype, unlike a Cast or a Quantize.
bool is_portable(const Node& n);
// Rebuilds the node on inputs converted to the dtypes that `stand_in` chooses, and converts its results back.
Outcome computed_as(Builder& b, const Node& n, DType (*stand_in)(Value));

// A scalar in the encoding of `x`, so that combining the two does not requantize `x`.
Value stored_like(Builder& b, Value x, double number);

// `x` as [everything before `axis`, that axis, everything after].
Value around_axis(Builder& b, Value x, int axis);
// Applies `change`, which works on axis 1 of such a tensor and may alter its size, to one axis of `x`.
Value on_axis(Builder& b, Value x, int axis, const std::function<Value(Value)>& change);

// A MatMul as a broadcast product of each row with each column, and then a sum.
Outcome matmul_as_sum_of_products(Builder& b, const MatMul& op, const Node& n);

// The cubic convolution kernel with parameter `a`, at the distances of the four taps around a point that lies
// `fraction` past the second.
Values cubic_weights(Builder& b, Value fraction, double a);

}  // namespace opfit
