#pragma once

#include "ops/builder.h"

// Attention works on [batch, heads, steps, head size].
namespace opfit::onnx::importing {

Value split_heads(Builder& b, Value x, int64_t heads);  // from [batch, steps, heads * head size]
Value join_heads(Builder& b, Value x);
// For grouped-query attention: repeats each key or value head until there are `heads` of them.
Value with_heads(Builder& b, Value x, Dim heads);
// Multiplies by `scale`, or by 1 / sqrt(head size) if `scale` is 0.
Value scaled_for_heads(Builder& b, Value x, double scale, Dim head_size);
Value similarity(Builder& b, const Node& n, Value query, Value key);
Value soft_capped(Builder& b, const Node& n, Value scores);  // by the node's "softcap", if it has one

}  // namespace opfit::onnx::importing
