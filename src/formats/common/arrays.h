#pragma once

#include "ops/builder.h"

// Operations on arrays that several formats have, made of core ops.
namespace opfit {

Value scaled(Builder& b, Value x, double factor);  // a quantized value's scale follows, so nothing is rounded
Value unary_with(Builder& b, UnaryFn fn, Value x, double alpha, double beta = 0);
Value is_infinite(Builder& b, Value x, bool positive, bool negative);
Value normalized_groups(Builder& b, Value x, int64_t groups, float epsilon);  // [N, groups, the rest]

Value positions(Builder& b, Dim count, int axis, int rank, DType dtype = DType::int64);  // 0, 1, ... along one axis
Value one_hot(Builder& b, Value indices, Dim depth, int64_t axis, bool wraps);           // as booleans

Value swap_last_axes(Builder& b, Value x);
Value pad_spatially(Builder& b, Value x, const Window& window, bool channels_last, double value = 0);
Value pad_with(Builder& b, Value x, const Shape& before, const Shape& after, Value filler);
// A Reshape's sizes as int64, with -1 and perhaps 0 resolved by the graph itself.
Value resolved_pattern(Builder& b, Value x, Value pattern, bool zero_copies);
Value reverse_sequences(Builder& b, Value x, Value lengths, int64_t batch_axis, int64_t time_axis);

// `blocks` and the crops have an entry for each axis.
Value space_to_batch(Builder& b, Value x, const Ints& blocks);
Value batch_to_space(Builder& b, Value x, const Ints& blocks, const Shape& crop_before, const Shape& crop_after);

}  // namespace opfit
