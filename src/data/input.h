#pragma once

#include "graph/tensor.h"

namespace opfit {

// What a model's input takes.
struct InputSpec {
  std::string name;
  Type type;
  bool is_state = false;  // without data it is zeros
};

using InputSpecs = std::vector<InputSpec>;

// The shape that an array takes as this input, or nothing if it does not suit. Axes of size 1 may come and go, and a
// flat list takes any shape of its size; elements are never reordered.
std::optional<Ints> shape_as_input(const Ints& shape, const Type& type);

// The array with the input's shape, element type and quantization. Floats are real values, and are quantized where
// the input is; integers are stored values. BadInput names `origin` where it does not suit.
Tensor as_input(const Tensor& array, const InputSpec& input, const std::string& origin);

Ints smallest_shape(const Type& type);  // 1 for each dynamic size
Ints without_ones(Ints shape);

}  // namespace opfit
