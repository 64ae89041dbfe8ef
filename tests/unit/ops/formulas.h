#pragma once

#include "support/graphs.h"

// Slow and obvious ways to say what a tensor should hold.
namespace opfit::testing {

inline void for_each_index(const Ints& shape, const std::function<void(const Ints&)>& visit) {
  for (int64_t flat = 0; flat < element_count(shape); ++flat) {
    Ints index = strides_of(shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) index[axis] = flat / index[axis] % shape[axis];
    visit(index);
  }
}

inline Tensor tabulate(const Ints& shape, const std::function<double(const Ints&)>& formula) {
  std::vector<float> values;
  for_each_index(shape, [&](const Ints& index) { values.push_back(static_cast<float>(formula(index))); });
  return Tensor::of(shape, values);
}

// Of a float32 tensor. Axes of size 1 are broadcast.
inline double at(const Tensor& x, const Ints& index) {
  int64_t flat = 0;
  for (int axis = 0; axis < x.rank(); ++axis) flat = flat * x.shape()[axis] + (x.shape()[axis] == 1 ? 0 : index[axis]);
  return x.values<float>()[flat];
}

inline Ints replaced(Ints index, int axis, int64_t value) {
  index[axis] = value;
  return index;
}

inline Tensor floats(const Ints& shape, const std::vector<float>& values) { return Tensor::of(shape, values); }
inline Tensor integers(const Ints& shape, const Ints& values) { return Tensor::of(shape, values); }
inline Tensor result_of(const Op& op, const Tensors& inputs) { return op.run(inputs).at(0); }

inline ::testing::AssertionResult gives(const Op& op, const Tensors& inputs, const Tensor& expected) {
  return are_close({result_of(op, inputs)}, {expected}) << " for " << to_string(op);
}

}  // namespace opfit::testing
