#pragma once

#include "ops/builder.h"

// Operations that put values into a larger array, built from core ops.
namespace opfit {

// Updates that have the same index are added up.
Value scatter_into_zeros(Builder& b, const Shape& shape, Value indices, Value updates);
Value sparse_to_dense(Builder& b, const Shape& shape, Value indices, Value values, Value background);

Value sorted_segment_sums(Builder& b, Value x, Value ids);
// Negative ids are ignored. An empty segment holds the number that changes nothing, such as the lowest for a maximum.
Value unsorted_segments(Builder& b, Value x, Value ids, Dim count, Combine combine);

// Both are about the main diagonal of the last two axes.
Value diagonal_matrices(Builder& b, Value diagonal);
Value with_diagonal(Builder& b, Value x, Value diagonal);

}  // namespace opfit
