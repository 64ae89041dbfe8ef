#include "formats/openvino/nearest_cell.h"

#include <cmath>

namespace opfit::openvino {
namespace {

float source_position(Coordinates coordinates, float cell, float scale, float old_size, float new_size) {
  if (coordinates == Coordinates::asymmetric) return cell / scale;
  if (coordinates == Coordinates::tf_half_pixel_for_nn) return (cell + 0.5F) / scale;
  if (coordinates == Coordinates::align_corners) return new_size > 1 ? cell * ((old_size - 1) / (new_size - 1)) : 0;
  return coordinates == Coordinates::pytorch_half_pixel && new_size == 1 ? 0 : (cell + 0.5F) / scale - 0.5F;
}

}  // namespace

float nearest_cell(const Resize& op, int spatial_axis, float cell, float old_size, float new_size) {
  const float scale = op.scales.empty() ? new_size / old_size : op.scales.at(spatial_axis);
  const float position = source_position(op.coordinates, cell, scale, old_size, new_size);
  if (op.rounding == Rounding::ceil) return std::ceil(position);
  const bool is_tie = position - std::floor(position) == 0.5F;
  const bool rounds_down = op.rounding == Rounding::floor || (is_tie && op.rounding == Rounding::round_prefer_floor);
  return rounds_down ? std::floor(position) : std::round(position);
}

}  // namespace opfit::openvino
