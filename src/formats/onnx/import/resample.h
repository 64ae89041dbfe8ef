#pragma once

#include "ops/builder.h"

// Resize built from Gather, for coordinates that the core Resize op cannot express.
namespace opfit::onnx::importing {

// The input coordinate of each of the `new_size` output elements on an axis of `old_size`, as a float32 vector.
Value source_coordinates(Builder& b, Coordinates mode, Dim old_size, Dim new_size, Value scale);

// Samples one axis at `coordinates`, with the interpolation mode of `how`.
Value resample(Builder& b, const Resize& how, Value x, int axis, Value coordinates);

}  // namespace opfit::onnx::importing
