#pragma once

#include "ops/builder.h"

// Array operations that the op converters of several formats share, each built from core ops.
namespace opfit {

Value scaled(Builder& b, Value x, double factor);  // x * factor; exact if x is quantized, as its scale changes
Value unary_with(Builder& b, UnaryFn fn, Value x, double alpha, double beta = 0);
Value is_infinite(Builder& b, Value x, bool positive, bool negative);
Value normalized_groups(Builder& b, Value x, int64_t groups, float epsilon);  // shape [N, groups, rest]

Value positions(Builder& b, Dim count, int axis, int rank, DType dtype = DType::int64);  // 0, 1, ... along `axis`
Value one_hot(Builder& b, Value indices, Dim depth, int64_t axis, bool wraps);           // boolean result

Value swap_last_axes(Builder& b, Value x);
Value rolled(Builder& b, Value x, int axis, Dim shift);  // what leaves at the end comes back at the start
Value pad_spatially(Builder& b, Value x, const Window& window, bool channels_last, double value = 0);
Value pad_with(Builder& b, Value x, const Shape& before, const Shape& after, Value filler);
// Computes at run time the int64 shape that Reshape(x, pattern) gives: -1 becomes the remaining size and, if
// `zero_copies`, 0 becomes the size of the same axis of `x`.
Value resolved_pattern(Builder& b, Value x, Value pattern, bool zero_copies);
Value reverse_sequences(Builder& b, Value x, Value lengths, int64_t batch_axis, int64_t time_axis);

// The running total along an axis of fixed length, under an associative operation, in log2(length) steps.
using Combiner = Value (*)(Builder& b, Value first, Value second);
Value running_total(Builder& b, Value x, const CumSum& along, double neutral, Combiner combine);
Value running_product(Builder& b, Value x, const CumSum& along);

// `blocks` and the crops have an entry for each axis.
Value space_to_batch(Builder& b, Value x, const Ints& blocks);
Value batch_to_space(Builder& b, Value x, const Ints& blocks, const Shape& crop_before, const Shape& crop_after);

}  // namespace opfit
