#pragma once

#include "graph/tensor.h"

namespace opfit {

// Describes one input of a model.
struct InputSpec {
  std::string name;
  Type type;
  bool is_state = false;  // recurrent state: fed zeros if no data is given
};

using InputSpecs = std::vector<InputSpec>;

// The shape that an array gets as this input, or nullopt if it does not match. Axes of size 1 may be added or dropped,
// and a flat list takes any shape of its size; elements are never reordered.
std::optional<Ints> shape_as_input(const Ints& shape, const Type& type);

// The array with the input's shape, element type and quantization. Floats are real values, and are quantized where the
// input is; integers are stored values. If it does not match the input, throws a BadInput that names `origin`.
Tensor as_input(const Tensor& array, const InputSpec& input, const std::string& origin);

Ints smallest_shape(const Type& type);  // 1 for each dynamic size
Ints without_ones(Ints shape);

}  // namespace opfit
