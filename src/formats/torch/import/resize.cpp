#include <cmath>
#include <numeric>

#include "formats/common/arrays.h"
#include "formats/common/nearest.h"
#include "formats/common/tables.h"
#include "formats/torch/import/images.h"
#include "support/lists.h"

namespace opfit::torch {
namespace {

// floor(size * factor). A dynamic size needs a factor that is an exact binary fraction.
Dim scaled_size(Dim size, double factor) {
  constexpr int64_t kDenominator = 1024;
  require(factor > 0 && factor < 1e6, "a scale factor is {}", factor);
  if (size.is_known()) return static_cast<int64_t>(static_cast<double>(table_length(size)) * factor);
  const double numerator = factor * kDenominator;
  require(numerator == std::floor(numerator), "it scales a dynamic size by {}; fix the size with --shape", factor);
  const auto whole = static_cast<int64_t>(numerator);
  const int64_t divisor = std::gcd(whole, kDenominator);
  return floor_div(size * (whole / divisor), kDenominator / divisor);
}

struct Stretch {
  Shape sizes;
  std::vector<double> factors;  // empty where positions follow from the sizes alone
};

Stretch stretch_of(Call& c, const Shape& old) {
  Stretch stretch{c.sizes("output_size"), c.numbers("scale_factors")};
  for (const char* name : {"scales", "scales_d", "scales_h", "scales_w"}) {
    if (c.has(name)) stretch.factors.push_back(c.number(name));
  }
  require(stretch.factors.empty() || stretch.factors.size() == old.size(), "it lacks a scale factor for some axis");
  const bool has_sizes = !stretch.sizes.empty();
  bool factors_matter = false;
  for (size_t i = 0; i < stretch.factors.size(); ++i) {
    const double factor = stretch.factors[i];
    const Dim scaled = scaled_size(old[i], factor);
    if (!has_sizes) stretch.sizes.push_back(scaled);
    const Dim size = checked_at(stretch.sizes, i, "output_size");
    const double exact = old[i].is_known() ? static_cast<double>(old[i].value()) * factor : factor;
    factors_matter |= size != scaled || exact != std::floor(exact);
    require(size != old[i] || factor == 1, "a factor of {} leaves the size at {}; PyTorch's kernels then disagree",
            factor, size);
  }
  require(stretch.sizes.size() == old.size(), "it has {} sizes for {} axes", stretch.sizes.size(), old.size());
  if (!factors_matter) stretch.factors.clear();
  return stretch;
}

float nearest_cell(const Resize& op, int, float cell, float old_size, float new_size) {
  return std::floor((cell + (op.coordinates == Coordinates::asymmetric ? 0.0F : 0.5F)) * (old_size / new_size));
}

template <Coordinates Where>
Outcome import_nearest(Builder& b, Call& c) {
  Value x = batched_input(b, c, spatial_rank_of(c));
  const auto [sizes, factors] = stretch_of(c, spatial_part(x.shape(), false));
  if (factors.empty()) {
    return resize_as(b, {.sizes = sizes, .coordinates = Where, .rounding = Rounding::floor}, x, nearest_cell,
                     Stepping::multiply);
  }
  for (int i = 0; i < std::ssize(sizes); ++i) {
    const Value cells =
        b.plus(positions(b, sizes[i], 0, 1, DType::float32), Where == Coordinates::asymmetric ? 0 : 0.5);
    const Value sources = b.unary(UnaryFn::floor, b.times(cells, 1 / factors[i]));
    x = b.gather(x, clamped_indices(b, sources, x.dim(i + 2)), i + 2);
  }
  return x;
}

template <Sampling How, bool Antialias = false>
Outcome import_interpolation(Builder& b, Call& c) {
  const Value x = batched_input(b, c, spatial_rank_of(c));
  if (!x.is_float()) return refuse("its input is {}; resize floats instead", x.dtype());
  const auto [sizes, factors] = stretch_of(c, spatial_part(x.shape(), false));
  Resize op{.sizes = sizes, .sampling = How};
  if (c.flag("align_corners")) {
    if (Antialias) return refuse("antialias with align_corners is not supported");
    op.coordinates = Coordinates::align_corners;
  } else {
    for (const double factor : factors) op.scales.push_back(static_cast<float>(factor));
  }
  if (Antialias) {  // as in Pillow
    op.cubic_a = -0.5F;
    op.exclude_outside = op.antialias = true;
  }
  return b.add(op, x);
}

Outcome import_grid_sampler(Builder& b, Call& c) {
  constexpr Sampling kSamplings[] = {Sampling::linear, Sampling::nearest, Sampling::cubic};
  constexpr Border kBorders[] = {Border::zeros, Border::border, Border::reflection};
  const GridSample op{checked_at(kSamplings, c.integer("interpolation_mode"), "the modes"),
                      checked_at(kBorders, c.integer("padding_mode"), "the padding modes"), c.flag("align_corners")};
  return b.add(op, {c.self(), c.tensor("grid")});
}

// Multiplies each cell's (x, y, 1), which run from -1 to 1, by the matrices.
Outcome import_affine_grid(Builder& b, Call& c) {
  const Value theta = c.tensor("theta");
  const Shape size = c.sizes("size");
  if (size.size() != 4) return refuse("size is {}; only images, of rank 4, are allowed", size);
  const Shape cells{size[2], size[3], 1};
  Values coordinates;
  for (const int axis : {1, 0}) {
    const Value doubled = b.times(positions(b, cells[axis], axis, 3, theta.dtype()), 2);
    const Dim span = c.flag("align_corners") ? max(cells[axis] - 1, 1) : cells[axis];
    const Value centered = b.minus(doubled, b.cast(b.dim(cells[axis] - 1), theta.dtype()));
    coordinates.push_back(b.broadcast_to(b.divide(centered, b.cast(b.dim(span), theta.dtype())), cells));
  }
  coordinates.push_back(b.full(cells, 1, theta.dtype()));
  const Value grid = b.matmul(b.reshape(b.concat(coordinates, 2), {1, product(cells), 3}), swap_last_axes(b, theta));
  return b.reshape(grid, {theta.dim(0), size[2], size[3], 2});
}

}  // namespace

Converters resize_ops() {
  return {
      {"affine_grid_generator", import_affine_grid},
      {"grid_sampler grid_sampler_2d", import_grid_sampler},
      {"upsample_bicubic2d", import_interpolation<Sampling::cubic>},
      {"_upsample_bicubic2d_aa", import_interpolation<Sampling::cubic, true>},
      {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", import_interpolation<Sampling::linear>},
      {"_upsample_bilinear2d_aa", import_interpolation<Sampling::linear, true>},
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", import_nearest<Coordinates::asymmetric>},
      {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
       import_nearest<Coordinates::tf_half_pixel_for_nn>},
  };
}

}  // namespace opfit::torch
