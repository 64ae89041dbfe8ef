#include "ops/rules.h"

#include "support/lists.h"

namespace opfit::rules {

void require_float(const Type& x) { require(is_float(x.dtype), "an input is {}, but must hold floats", x); }

void require_number(const Type& x) {
  require(is_float(x.dtype) || is_integer(x.dtype), "an input is {}, but must hold numbers", x);
}

void require_boolean(const Type& x) { require(x.dtype == DType::boolean, "an input is {}, but must hold booleans", x); }

void require_index(DType dtype) {
  require(dtype == DType::int32 || dtype == DType::int64, "indices are {}, but must be int32 or int64", dtype);
}

void require_same_dtype(const Type& a, const Type& b) {
  require(a.dtype == b.dtype, "the inputs are {} and {}, but must have one element type", a, b);
}

void require_rank(const Type& x, int64_t rank, std::string_view what) {
  require(x.rank() == rank, "{} is {}, but must have rank {}", what, x, rank);
}

void require_axis(int64_t axis, const Type& x) { require(axis >= 0 && axis < x.rank(), "{} has no axis {}", x, axis); }

void require_axes(const Ints& axes, const Type& x) {
  require(!axes.empty(), "no axis is given");
  for (size_t i = 0; i < axes.size(); ++i) {
    require_axis(axes[i], x);
    require(i == 0 || axes[i - 1] < axes[i], "the axes are {}, but must be sorted and distinct", axes);
  }
}

void require_one_per_axis(size_t count, const Type& x, std::string_view what) {
  require(count == x.shape.size(), "there are {} {} for {}, but each axis needs one", count, what, x);
}

void require_not_negative(const Shape& sizes, std::string_view what) {
  for (const Dim size : sizes) require(!is_surely_less(size, 0), "{} must not be negative, but is {}", what, sizes);
}

void require_shape(const Type& x, const Shape& shape, std::string_view what) {
  bool suits = x.shape.size() == shape.size();
  for (size_t i = 0; suits && i < shape.size(); ++i) suits = may_equal(x.shape[i], shape[i]);
  require(suits, "{} is {}, but must have the shape {}", what, x, shape);
}

void require_per_tensor(const Type& x) {
  require(!x.quantization.is_per_axis(), "{} has a scale for each element of axis {}, which cannot be kept here", x,
          x.quantization.axis);
}

bool is_surely_less(Dim a, Dim b) {
  return a.is_known() && b.is_known() ? a.value() < b.value() : is_less(a, b).value_or(false);
}

Shape with_size(Shape shape, int axis, Dim size) {
  checked_at(shape, axis, "the shape") = size;
  return shape;
}

Shape part_of(const Shape& shape, int64_t first, int64_t end) { return {shape.begin() + first, shape.begin() + end}; }

Shape joined(Shape head, const Shape& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

}  // namespace opfit::rules
