#pragma once

#include "ops/builder.h"

// Resizing by Gather, for when the coordinates are not ones that the core op can be told.
namespace opfit::onnx::importing {

// Where each of `new_size` cells reads on an axis of `old_size`, as a float32 vector.
Value source_coordinates(Builder& b, Coordinates mode, Dim old_size, Dim new_size, Value scale);

// Reads one axis at the coordinates, with the sampling that `how` names.
Value resample(Builder& b, const Resize& how, Value x, int axis, Value coordinates);

}  // namespace opfit::onnx::importing
