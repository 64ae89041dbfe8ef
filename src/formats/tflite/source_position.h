#pragma once

namespace opfit::tflite {

// The input position that LiteRT's resize kernels read for output index `cell`. `centre` is 0.5 with
// half_pixel_centers, else 0.
inline float source_position(bool aligns_corners, float centre, float cell, float old_size, float new_size) {
  const float ends = aligns_corners && new_size > 1 ? 1 : 0;
  return (cell + centre) * ((old_size - ends) / (new_size - ends));
}

}  // namespace opfit::tflite
