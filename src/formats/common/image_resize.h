#pragma once

#include "ops/builder.h"

// Resizing of channels-last images, as the attributes align_corners and half_pixel_centers describe it.
namespace opfit {

// The input position that the kernels read for output index `cell`. `centre` is 0.5 with half_pixel_centers, else 0.
inline float source_position(bool aligns_corners, float centre, float cell, float old_size, float new_size) {
  const float ends = aligns_corners && new_size > 1 ? 1 : 0;
  return (cell + centre) * ((old_size - ends) / (new_size - ends));
}

Resize image_resize(const Attributes& options, Sampling sampling, const Shape& sizes);
Value resize_image(Builder& b, const Resize& op, Value x);
bool needs_gathers(const Resize& op, const Shape& input);  // whether the core op alone would read other cells

}  // namespace opfit
