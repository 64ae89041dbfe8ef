#include "formats/onnx/import/resample.h"

#include "formats/common/nearest.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

// Keys' kernel, at a distance that is known to lie within 0 to 1, or within 1 to 2.
Value cubic_weight(Builder& b, Value d, bool is_near, double a) {
  if (is_near) return b.plus(b.times(b.times(b.minus(b.times(d, a + 2), a + 3), d), d), 1);
  return b.times(b.minus(b.times(b.plus(b.times(b.minus(d, 5), d), 8), d), 4), a);
}

}  // namespace

Value source_coordinates(Builder& b, Coordinates mode, Dim old_size, Dim new_size, Value scale) {
  const auto real = [&](Dim size) { return b.cast(b.dim(size), DType::float32); };
  const Value cell = positions(b, new_size, 0, 1, DType::float32);
  const Value center = b.divide(b.plus(cell, 0.5), scale);
  switch (mode) {
    case Coordinates::asymmetric:
      return b.divide(cell, scale);
    case Coordinates::align_corners:
      return b.divide(b.times(cell, real(old_size - 1)), real(max(new_size - 1, 1)));
    case Coordinates::tf_half_pixel_for_nn:
      return center;
    case Coordinates::pytorch_half_pixel:
      return b.times(b.minus(center, 0.5), real(min(new_size - 1, 1)));
    case Coordinates::half_pixel_symmetric:
      return b.plus(b.minus(center, 0.5), b.times(b.minus(real(old_size), b.divide(real(new_size), scale)), 0.5));
    default:
      return b.minus(center, 0.5);
  }
}

Value resample(Builder& b, const Resize& how, Value x, int axis, Value coordinates) {
  require(!how.antialias, "antialias needs constant scales, and cannot go with cropping");
  const Value last = b.cast(b.dim(x.dim(axis) - 1), DType::float32);
  const auto clamped = [&](Value cell) { return b.minimum(b.maximum(cell, 0), last); };
  const auto read = [&](Value cell) { return b.gather(x, b.cast(clamped(cell), DType::int32), axis); };
  if (how.sampling == Sampling::nearest) return read(rounded_positions(b, coordinates, how.rounding, 0));

  const bool is_cubic = how.sampling == Sampling::cubic;
  const Value first = b.unary(UnaryFn::floor, coordinates);
  const auto spread = [&](Value vector) { return b.along_axis(b.cast(vector, x.dtype()), axis, x.rank()); };
  Value sum;
  Value total;
  for (int tap = is_cubic ? -1 : 0; tap <= (is_cubic ? 2 : 1); ++tap) {
    const Value cell = b.plus(first, tap);
    const Value distance = b.unary(UnaryFn::abs, b.minus(coordinates, cell));
    Value weight = is_cubic ? cubic_weight(b, distance, tap == 0 || tap == 1, how.cubic_a) : b.minus(1, distance);
    if (how.exclude_outside) weight = b.select(b.equal(cell, clamped(cell)), weight, 0);
    const Value term = b.times(read(cell), spread(weight));
    sum = sum ? b.plus(sum, term) : term;
    total = total ? b.plus(total, weight) : weight;
  }
  return how.exclude_outside ? b.divide(sum, spread(total)) : sum;
}

}  // namespace opfit::onnx::importing
