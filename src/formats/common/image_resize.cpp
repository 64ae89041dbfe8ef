#include "formats/common/image_resize.h"

#include <cmath>

#include "formats/common/nearest.h"

namespace opfit {
namespace {

float nearest_cell(const Resize& op, int, float cell, float old_size, float new_size) {
  const bool aligns = op.coordinates == Coordinates::align_corners;
  const float centre = op.coordinates == Coordinates::tf_half_pixel_for_nn ? 0.5F : 0;
  const float position = source_position(aligns, centre, cell, old_size, new_size);
  return aligns ? std::round(position) : std::floor(position);
}

}  // namespace

Resize image_resize(const Attributes& options, Sampling sampling, const Shape& sizes) {
  const bool aligns = options.flag("align_corners");
  const bool centres = options.flag("half_pixel_centers");
  require(!aligns || !centres, "align_corners and half_pixel_centers are both set");
  Resize op{.sizes = sizes, .sampling = sampling, .channels_last = true};
  const Coordinates centred =
      sampling == Sampling::nearest ? Coordinates::tf_half_pixel_for_nn : Coordinates::half_pixel;
  op.coordinates = aligns ? Coordinates::align_corners : centres ? centred : Coordinates::asymmetric;
  if (sampling == Sampling::nearest) op.rounding = aligns ? Rounding::round_prefer_ceil : Rounding::floor;
  return op;
}

Value resize_image(Builder& b, const Resize& op, Value x) {
  return resize_as(b, op, x, nearest_cell, Stepping::multiply);
}

bool needs_gathers(const Resize& op, const Shape& input) {
  return !reads_same_cells(op, input, nearest_cell, Stepping::multiply);
}

}  // namespace opfit
