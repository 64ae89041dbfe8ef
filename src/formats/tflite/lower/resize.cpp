#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "formats/common/image_resize.h"
#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

// One of TFLite's ways to resize.
struct Mode {
  Sampling sampling;
  Coordinates coordinates;
};

constexpr std::array<Mode, 6> kModes{{
    {Sampling::nearest, Coordinates::asymmetric},
    {Sampling::nearest, Coordinates::half_pixel},
    {Sampling::nearest, Coordinates::align_corners},
    {Sampling::linear, Coordinates::half_pixel},
    {Sampling::linear, Coordinates::asymmetric},
    {Sampling::linear, Coordinates::align_corners},
}};

constexpr int64_t kLongestCompared = 1 << 16;

// The weight of each input cell in one output cell.
using Blend = std::map<int64_t, float>;

// The blend that TFLite's kernels use. It is computed in float32 as they do, since rounding decides which cell is read
// when a position falls on a boundary.
Blend blend_in(const Mode& mode, int64_t cell, int64_t old_size, int64_t new_size) {
  const bool corners = mode.coordinates == Coordinates::align_corners;
  const float centre = mode.coordinates == Coordinates::half_pixel ? 0.5F : 0;
  const float position = source_position(corners, centre, static_cast<float>(cell), static_cast<float>(old_size),
                                         static_cast<float>(new_size));
  const auto inside = [&](float index) { return std::clamp<int64_t>(static_cast<int64_t>(index), 0, old_size - 1); };
  if (mode.sampling == Sampling::nearest) return {{inside(corners ? std::round(position) : position), 1.0F}};
  const float left = std::floor(position - centre);
  const float fraction = position - centre - left;
  Blend blend{{inside(left), 1 - fraction}};
  blend[inside(left + 1)] += fraction;
  return blend;
}

bool has_same_taps(const Resize& op, const Mode& mode, int axis, int64_t old_size, int64_t new_size) {
  if (old_size == 0 || new_size == 0 || new_size > kLongestCompared) return false;
  const Taps taps = op.taps(axis, old_size, new_size);
  const float tolerance = 1e-6F + 4e-7F * static_cast<float>(old_size);  // positions are rounded to float32
  for (int64_t cell = 0; cell < new_size; ++cell) {
    Blend difference = blend_in(mode, cell, old_size, new_size);
    for (int64_t tap = cell * taps.width; tap < (cell + 1) * taps.width; ++tap) {
      difference[taps.indices[tap]] -= taps.weights[tap];
    }
    for (const auto& [index, weight] : difference) {
      if (std::abs(weight) > tolerance) return false;
    }
  }
  return true;
}

// Whether an axis never shrinks from several cells to one, the only case in which pytorch_half_pixel differs from
// half_pixel.
bool never_collapses(Dim old_size, Dim new_size) {
  if (new_size.low() > 1 || is_less(new_size, old_size) == false) return true;
  std::vector<Dim> symbols;
  old_size.collect_symbols(symbols);
  new_size.collect_symbols(symbols);
  if (std::any_of(symbols.begin(), symbols.end(), [&](Dim symbol) { return symbol != symbols.front(); })) return false;
  for (int64_t size = 1; size <= 1024; ++size) {
    Bindings bindings;
    bindings[symbols.front()] = size;
    if (new_size.substituted(bindings) == 1 && old_size.substituted(bindings).value() > 1) return false;
  }
  return true;
}

// Whether the op and the mode use the same formula at all sizes. Never so for nearest sampling: the kernel multiplies
// where the op divides, and at some sizes that moves a position across the boundary between two cells.
bool has_same_formula(const Resize& op, const Mode& mode, Dim old_size, Dim new_size) {
  if (op.sampling != Sampling::linear || mode.sampling != Sampling::linear || op.antialias) return false;
  Coordinates coordinates = op.coordinates;
  if (!op.scales.empty() && coordinates != Coordinates::align_corners) return false;
  if (coordinates == Coordinates::half_pixel_symmetric ||
      (coordinates == Coordinates::pytorch_half_pixel && never_collapses(old_size, new_size))) {
    coordinates = Coordinates::half_pixel;
  }
  return coordinates == mode.coordinates;
}

// larger / smaller, if that is a constant whole number up to 64.
std::optional<int64_t> whole_factor(Dim larger, Dim smaller) {
  for (int64_t factor = 1; factor <= 64; ++factor) {
    if (larger == smaller * factor) return factor;
  }
  return std::nullopt;
}

bool is_same_along(const Resize& op, const Mode& mode, int axis, Dim old_size, Dim new_size) {
  if (old_size.is_known() && new_size.is_known()) {
    return has_same_taps(op, mode, axis, old_size.value(), new_size.value());
  }
  const std::optional<int64_t> up = whole_factor(new_size, old_size);
  const std::optional<int64_t> down = whole_factor(old_size, new_size);
  const bool repeats = (up || down) && (up == 1 || op.coordinates != Coordinates::align_corners);
  if (!repeats) return has_same_formula(op, mode, old_size, new_size);
  // With a whole factor the taps are periodic, so it is enough to compare a few sizes.
  const Ints samples{1, 2, 3, 8, 61};
  return std::all_of(samples.begin(), samples.end(), [&](int64_t size) {
    return has_same_taps(op, mode, axis, size * down.value_or(1), size * up.value_or(1));
  });
}

Outcome lower_resize(Lowering& b, const Resize& op, const Node& n) {
  const Value x = n.input(0);
  expect_image("TFLite's resizing", x, op.channels_last);
  for (const Mode& mode : kModes) {
    if (!is_same_along(op, mode, 0, x.dim(1), op.sizes[0]) || !is_same_along(op, mode, 1, x.dim(2), op.sizes[1])) {
      continue;
    }
    const bool nearest = mode.sampling == Sampling::nearest;
    const std::string_view name = nearest ? "RESIZE_NEAREST_NEIGHBOR" : "RESIZE_BILINEAR";
    expect_one_dtype(name, n, kFloat | kQuantized | (nearest ? kBytes | kInt16 : 0));
    const Value resized = b.emit(name, {x, int32_list(b, op.sizes)}, x.type().with_shape(n.output().shape()),
                                 {{"align_corners", mode.coordinates == Coordinates::align_corners},
                                  {"half_pixel_centers", mode.coordinates == Coordinates::half_pixel}});
    return b.convert(resized, n.output().encoding());
  }
  return refuse("{} sampling at {} coordinates from {} to {} is not one of TFLite's ways to resize", op.sampling,
                op.coordinates, spatial_part(x.shape(), true), op.sizes);
}

}  // namespace

LoweringPatterns resize_patterns() { return {lowering_pattern<Resize, lower_resize>()}; }

}  // namespace opfit::tflite::patterns
