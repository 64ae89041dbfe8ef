#pragma once

#include "ops/builder.h"

namespace opfit::onnx::importing {

constexpr int64_t kVaries = -1;  // in place of a size that is not one fixed number for all elements of a list

// A list of tensors of one dtype and rank, whose number and shapes are known only at run time. It is stored as two
// tensors. Both start with a dummy entry so that neither is ever empty, because runtimes' loops cannot carry empty
// tensors.
struct RaggedList {
  Value data;   // each element flattened, one after another
  Value table;  // int32, with a row for each element: where it ends in `data`, and then its sizes
  Ints sizes;   // for each axis, the size that all elements share, or kVaries

  static RaggedList empty(Builder& b, DType dtype, Ints sizes);
  static RaggedList of_rows(Builder& b, Value stack);
  static RaggedList of_pieces(Builder& b, Value x, int axis, Value lengths);

  Dim length() const { return table.dim(0) - 1; }
  int rank() const { return static_cast<int>(sizes.size()); }

  // Positions are not negative.
  Value at(Builder& b, Dim position) const;
  RaggedList with(Builder& b, Dim position, Value element) const;
  RaggedList without(Builder& b, Dim position) const;
  Value stacked(Builder& b) const;  // along a new first axis; the elements must have one shape
  Value joined_along(Builder& b, int axis) const;
};

Ints fixed_sizes(const Shape& shape);
Ints common_sizes(const Ints& first, const Ints& second);  // refuses different ranks

}  // namespace opfit::onnx::importing
