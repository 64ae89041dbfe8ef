#pragma once

#include "ops/builder.h"

// Attention works on [batch, heads, steps, head size].
namespace opfit::onnx::importing {

Value split_heads(Builder& b, Value x, int64_t heads);  // from [batch, steps, heads * head size]
Value join_heads(Builder& b, Value x);
// Where several query heads share one of keys or values, each is repeated for its group.
Value with_heads(Builder& b, Value x, Dim heads);
// Times `scale`; a scale of 0 stands for 1 / sqrt(head size).
Value scaled_for_heads(Builder& b, Value x, double scale, Dim head_size);
Value similarity(Builder& b, const Node& n, Value query, Value key);

}  // namespace opfit::onnx::importing
