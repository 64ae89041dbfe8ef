#pragma once

#include <array>

#include "graph/tensor.h"

// Helpers for the loops of the reference kernels.
namespace opfit::loops {

// Kernels compute in float, double, int64 or uint64; every other dtype is cast in and out. Calls `kernel` with a zero
// of the C++ type in which `dtype` is computed.
template <class Kernel>
auto with_number_type(DType dtype, const Kernel& kernel) {
  if (dtype == DType::float32) return kernel(float{});
  if (is_float(dtype)) return kernel(double{});
  if (dtype == DType::uint64) return kernel(uint64_t{});
  return kernel(int64_t{});
}

// The same for kernels that only add and multiply, where all integers can wrap as uint64 does.
template <class Kernel>
auto with_wrapping_type(DType dtype, const Kernel& kernel) {
  if (dtype == DType::float32) return kernel(float{});
  if (is_float(dtype)) return kernel(double{});
  return kernel(uint64_t{});
}

// Signed overflow is undefined, so integers are added and multiplied as this.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T sum_of(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T product_of(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
bool is_nan(T x) {
  if constexpr (std::is_floating_point_v<T>) return __builtin_isnan(x);
  return false;
}

// Minimum and maximum that propagate NaN.
template <class T>
T smaller_of(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

template <class T>
T larger_of(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}

// A tensor's elements, cast to T.
template <class T>
class Elements {
 public:
  explicit Elements(const Tensor& tensor) : tensor_(tensor.cast(dtype_of<T>())), data_(tensor_.values<T>().data()) {}

  const T* data() const { return data_; }
  T operator[](int64_t index) const { return data_[index]; }

 private:
  Tensor tensor_;
  const T* data_;
};

int64_t count_between(const Ints& shape, int64_t first_axis, int64_t end_axis);
Ints broadcast_strides(const Ints& shape);           // 0 along each axis of size 1
void advance(Ints& coordinates, const Ints& shape);  // to the next element in row-major order
Perm moving_last(const Ints& axes, int rank);        // moves `axes` to the end, and keeps the others in order
int64_t checked_index(int64_t index, int64_t size, bool wraps);

// Iterates over a shape row by row, tracking the offset into each of up to three strided operands. Adjacent axes are
// merged where the strides allow it, to make rows as long as possible.
class Rows {
 public:
  Rows(const Ints& shape, const std::vector<Ints>& strides);
  static Rows broadcasting(const Ints& shape, const Tensors& operands);

  int64_t count() const { return count_; }
  int64_t length() const { return row_.size; }
  int64_t step(int operand) const { return row_.strides[operand]; }
  int64_t offset(int operand) const { return offsets_[operand]; }
  void seek(int64_t row);
  void next();

 private:
  using PerOperand = std::array<int64_t, 3>;
  struct Axis {
    int64_t size = 1;
    PerOperand strides{};
    int64_t position = 0;
  };

  Axis row_;
  std::vector<Axis> outer_;  // the innermost first
  PerOperand offsets_{};
  int64_t count_ = 1;
};

// Element i along `axis` of the result is element indices[i] of x or, for -1, the scalar `fill`. Not quantized.
Tensor take(const Tensor& x, int axis, const Ints& indices, const Tensor& fill = {});

}  // namespace opfit::loops
