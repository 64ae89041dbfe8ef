#pragma once

#include "ops/builder.h"

// Ops whose sizes and axes are operands, which may be computed at run time, and in which -1 stands for "the rest".
namespace opfit {

Ints constant_ints(const Node& n, size_t index);
int axis_operand(const Node& n, size_t index, int rank);
// The one element of a tensor of any rank. A size is known not to be negative.
Dim single_dim(Builder& b, Value x);
Dim single_size(Builder& b, Value x);
// Resolves a size that may be -1: `rest` if it is, and otherwise `size`. That may be decided only at run time.
Dim or_rest(Dim size, Dim rest);
// A [rank, 2] operand as its two columns.
std::pair<Shape, Shape> paired_dims(Builder& b, Value pairs);

Value reshape_by(Builder& b, Value x, Value sizes);
Values split_by(Builder& b, Value x, int axis, Value sizes);
Value slice_by(Builder& b, Value x, Value begins, Value sizes);
Shape broadcast_sizes(Builder& b, Value first, Value second);             // two shapes, by NumPy's rule
Value numbers_between(Builder& b, Value start, Value limit, Value step);  // NumPy's arange

}  // namespace opfit
