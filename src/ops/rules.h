#pragma once

#include "graph/type.h"
#include "support/error.h"

// Checks shared by the ops' type inference. Each throws a Refusal only if it fails for every value of the symbols.
namespace opfit::rules {

void require_float(const Type& x);
void require_number(const Type& x);  // not boolean
void require_boolean(const Type& x);
void require_index(DType dtype);  // int32 or int64
void require_same_dtype(const Type& a, const Type& b);
void require_rank(const Type& x, int64_t rank, std::string_view what);
void require_axis(int64_t axis, const Type& x);
void require_axes(const Ints& axes, const Type& x);  // sorted, distinct and not empty
void require_one_per_axis(size_t count, const Type& x, std::string_view what);
void require_not_negative(const Shape& sizes, std::string_view what);
void require_shape(const Type& x, const Shape& shape, std::string_view what);
void require_per_tensor(const Type& x);  // or not quantized

bool is_surely_less(Dim a, Dim b);
Shape with_size(Shape shape, int axis, Dim size);
Shape part_of(const Shape& shape, int64_t first, int64_t end);
Shape joined(Shape head, const Shape& tail);

}  // namespace opfit::rules
