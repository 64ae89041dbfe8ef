#include <algorithm>
#include <array>
#include <cmath>

#include "formats/common/nearest.h"
#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "formats/onnx/import/resample.h"
#include "support/limits.h"

namespace opfit::onnx::importing {
namespace {

// How one axis is resized.
struct Stretch {
  int axis = 0;
  Dim size;
  Value scale;  // a float32 scalar; null where it is new size / old size
};

using Stretches = std::vector<Stretch>;

bool crops(const Node& n) { return n.attributes.text("coordinate_transformation_mode", "") == "tf_crop_and_resize"; }

Sampling sampling_of(const Node& n) {
  constexpr std::array kSamplings{Sampling::nearest, Sampling::linear, Sampling::cubic, Sampling::linear,
                                  Sampling::cubic};
  if (n.type == "GridSample" && !n.attributes.has("mode")) return Sampling::linear;
  return kSamplings.at(choice(n, "mode", {"nearest", "linear", "cubic", "bilinear", "bicubic"}));
}

Resize manner_of(const Node& n) {
  constexpr std::array kCoordinates{Coordinates::half_pixel,         Coordinates::half_pixel_symmetric,
                                    Coordinates::pytorch_half_pixel, Coordinates::asymmetric,
                                    Coordinates::align_corners,      Coordinates::tf_half_pixel_for_nn,
                                    Coordinates::align_corners};
  constexpr std::array kRoundings{Rounding::round_prefer_floor, Rounding::round_prefer_ceil, Rounding::floor,
                                  Rounding::ceil};
  Resize op{.sampling = sampling_of(n)};
  op.coordinates = kCoordinates.at(choice(n, "coordinate_transformation_mode",
                                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric",
                                           "align_corners", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  op.rounding = kRoundings.at(choice(n, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  op.cubic_a = static_cast<float>(n.attributes.number("cubic_coeff_a", -0.75));
  op.exclude_outside = n.attributes.flag("exclude_outside");
  op.antialias = n.attributes.flag("antialias") && op.sampling != Sampling::nearest;
  return op;
}

Values elements(Builder& b, Value vector) {
  Values result;
  for (const Value part : concatenated_parts(vector)) {
    require_rank(part, 1);
    require(part.dim(0).high() <= 2 * limits::kRank, "{} must have a few elements, fixed in number", part.type());
    for (int64_t i = 0; i < part.dim(0).value(); ++i) result.push_back(b.cast(b.pick(part, 0, i), DType::float32));
  }
  return result;
}

// The symbolic size of a scaled axis. Runtimes compute floor(size * scale) in float32. For a dynamic size, this looks
// for a fraction that gives the same result at every size up to kLargestChecked, and returns nothing if there is none.
std::optional<Dim> scaled_exactly(Dim size, float scale) {
  constexpr int64_t kLargestDenominator = 64;
  constexpr int64_t kLargestChecked = 8192;
  require(scale > 0 && scale < 1e6F, "a scale is {}", scale);
  if (size.is_known()) return scale == 1 ? size : scaled_length(size.value(), scale);
  for (int64_t denominator = 1; denominator <= kLargestDenominator; ++denominator) {
    const int64_t numerator = scaled_length(denominator, scale);
    int64_t old = 1;
    while (old <= kLargestChecked && scaled_length(old, scale) == old * numerator / denominator) ++old;
    if (old > kLargestChecked) return floor_div(size * numerator, denominator);
  }
  return std::nullopt;
}

Stretches by_scales(Builder& b, Value x, const Ints& axes, Value scales) {
  const Values each = elements(b, scales);
  require(each.size() == axes.size(), "{}: it has {} scales for {} axes", kInvalid, each.size(), axes.size());
  Stretches result;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = static_cast<int>(axes[i]);
    const std::optional<double> known = known_scalar(each[i]);
    std::optional<Dim> size = known ? scaled_exactly(x.dim(axis), static_cast<float>(*known)) : std::nullopt;
    if (!size) size = single_size(b, b.times(b.cast(b.dim(x.dim(axis)), DType::float32), each[i]));
    result.push_back({axis, *size, each[i]});
  }
  return result;
}

Stretches by_sizes(Builder& b, const Node& n, const Ints& axes) {
  const Value x = n.input(0);
  const Shape sizes = sizes_in(b, n.input(3));
  require(sizes.size() == axes.size(), "{}: it has {} sizes for {} axes", kInvalid, sizes.size(), axes.size());
  Stretches result;
  for (size_t i = 0; i < axes.size(); ++i) result.push_back({static_cast<int>(axes[i]), sizes[i]});
  const size_t policy = choice(n, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == 0) return result;

  const auto real = [&](Dim size) { return b.cast(b.dim(size), DType::float32); };
  Value scale;
  for (const Stretch& stretch : result) {
    const Value ratio = b.divide(real(stretch.size), real(x.dim(stretch.axis)));
    scale = scale ? b.binary(policy == 1 ? BinaryFn::min : BinaryFn::max, scale, ratio) : ratio;
  }
  for (Stretch& stretch : result) {
    stretch = {stretch.axis, single_size(b, b.plus(b.times(scale, real(x.dim(stretch.axis))), 0.5)), scale};
  }
  return result;
}

Value cropped_and_resized(Builder& b, const Node& n, const Resize& how, Value x, const Stretches& stretches) {
  const Values box = elements(b, n.input(1));
  require(box.size() == 2 * stretches.size(), "roi has {} entries for {} axes", box.size(), stretches.size());
  Value is_inside;
  for (size_t i = 0; i < stretches.size(); ++i) {
    const auto& [axis, size, scale] = stretches[i];
    const Value start = box[i];
    const Value end = box[i + stretches.size()];
    if (size == x.dim(axis) && known_scalar(start) == 0.0 && known_scalar(end) == 1.0) continue;
    const auto real = [&](Dim dim) { return b.cast(b.dim(dim), DType::float32); };
    const Value last = real(x.dim(axis) - 1);
    // An output of size 1 samples the middle of the box.
    const Value cell = b.plus(positions(b, size, 0, 1, DType::float32), b.times(real(max(2 - size, 0)), 0.5));
    const Value span = b.divide(b.times(b.times(cell, b.minus(end, start)), last), real(max(size - 1, 1)));
    const Value place = b.plus(b.times(start, last), span);
    is_inside =
        both(b, is_inside, b.along_axis(both(b, b.less_equal(0, place), b.less_equal(place, last)), axis, x.rank()));
    x = resample(b, how, x, axis, place);
  }
  return is_inside ? b.select(is_inside, x, n.attributes.number("extrapolation_value", 0)) : x;
}

// The core op never resizes its first two axes. So two unchanged axes are moved to the front, or axes of size 1 are
// added.
Value resized(Builder& b, Resize op, Value x, const Stretches& stretches) {
  const auto stretch_of = [&](int64_t axis) {
    return std::find_if(stretches.begin(), stretches.end(), [&](const Stretch& s) { return s.axis == axis; });
  };
  Ints order = axis_range(0, x.rank());
  if (std::any_of(stretches.begin(), stretches.end(), [](const Stretch& s) { return s.axis < 2; })) {
    std::stable_partition(order.begin(), order.end(),
                          [&](int64_t axis) { return stretch_of(axis) == stretches.end(); });
  }
  const int made_up = std::max(0, 2 - (x.rank() - static_cast<int>(stretches.size())));
  bool scales_matter = false;
  for (size_t i = 2 - made_up; i < order.size(); ++i) {
    const auto stretch = stretch_of(order[i]);
    const Dim old = x.dim(static_cast<int>(order[i]));
    const bool changes = stretch != stretches.end();
    const auto scale = static_cast<float>(changes && stretch->scale ? *known_scalar(stretch->scale) : 1);
    op.sizes.push_back(changes ? stretch->size : old);
    op.scales.push_back(scale);
    if (!changes || !stretch->scale) continue;
    const bool is_fractional =
        old.is_known() ? static_cast<float>(old.value()) * scale != static_cast<float>(stretch->size.value())
                       : scale != std::floor(scale);
    require(!is_fractional || !old.is_known() || op.coordinates != Coordinates::align_corners,
            "{} times {} is no whole size, and runtimes disagree on where align_corners then reads; give sizes instead",
            old, scale);
    scales_matter |= is_fractional;
  }
  if (!scales_matter || op.coordinates == Coordinates::align_corners) op.scales.clear();

  const Perm perm(order);
  const Value y = b.add(op, b.with_rank(b.transpose(x, perm), x.rank() + made_up));
  return b.transpose(b.squeeze(y, axis_range(0, made_up)), perm.inverse());
}

Value stretched(Builder& b, const Node& n, const Resize& how, Stretches stretches) {
  const DType dtype = n.input(0).dtype();
  Value x = is_float(dtype) || how.sampling == Sampling::nearest ? n.input(0) : b.cast(n.input(0), DType::float32);
  require(is_float(dtype) || how.sampling == Sampling::nearest || (how.sampling == Sampling::linear && !how.antialias),
          "runtimes disagree on how cubic or antialiased integers are rounded; resize floats instead");
  if (crops(n)) return b.cast(cropped_and_resized(b, n, how, x, stretches), dtype);

  std::erase_if(stretches, [&](const Stretch& s) {
    return s.size == x.dim(s.axis) && (!s.scale || known_scalar(s.scale) == 1.0);
  });
  if (stretches.empty()) return n.input(0);
  if (std::all_of(stretches.begin(), stretches.end(),
                  [](const Stretch& s) { return !s.scale || s.scale.is_constant(); })) {
    return b.cast(resized(b, how, x, stretches), dtype);
  }
  for (const auto& [axis, size, scale] : stretches) {
    x = resample(b, how, x, axis, source_coordinates(b, how.coordinates, x.dim(axis), size, scale));
  }
  return b.cast(x, dtype);
}

// Upsample, and Resize before opset 11, whose nearest mode rounds up when it downsamples.
Outcome import_upsample(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value scales =
      n.attributes.has("scales") ? b.constant(Tensor::of_floats(n.attributes.numbers("scales"))) : n.input(1);
  const Stretches stretches = by_scales(b, x, axis_range(0, x.rank()), scales);
  Resize how{.sampling = sampling_of(n), .coordinates = Coordinates::asymmetric, .rounding = Rounding::floor};
  if (n.type == "Resize" && how.sampling == Sampling::nearest) {
    const Floats known = scales.is_constant() ? scales.constant().floats() : Floats();
    if (known.empty()) return refuse("in opset 10, nearest needs constant scales, as they decide how it rounds");
    const auto [least, most] = std::minmax_element(known.begin(), known.end());
    if (*least < 1 && *most > 1) return refuse("in opset 10, nearest may shrink or enlarge, but not both");
    if (*least < 1) how.rounding = Rounding::ceil;
  }
  return stretched(b, n, how, stretches);
}

Outcome import_resize(Builder& b, const Node& n) {
  if (n.version < 11) return import_upsample(b, n);
  const Value x = n.input(0);
  const Ints axes = resolve_axes(n.attributes.integers("axes", axis_range(0, x.rank())), x.rank());
  require(sorted_axes(axes, x.rank()).size() == axes.size(), "an axis occurs twice");
  return stretched(b, n, manner_of(n), given_input(n, 3) ? by_sizes(b, n, axes) : by_scales(b, x, axes, n.input(2)));
}

Outcome import_grid_sample(Builder& b, const Node& n) {
  constexpr std::array kBorders{Border::zeros, Border::border, Border::reflection};
  const Border border = kBorders.at(choice(n, "padding_mode", {"zeros", "border", "reflection"}));
  const Value x = n.input(0);
  return b.add(GridSample{sampling_of(n), border, n.attributes.flag("align_corners")},
               {x, b.cast(n.input(1), x.dtype())});
}

}  // namespace

CheckedConverters resize_ops() {
  return {
      {"GridSample", import_grid_sample, "align_corners mode padding_mode"},
      {"Resize", import_resize,
       "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
       "keep_aspect_ratio_policy mode nearest_mode"},
      {"Upsample", import_upsample, "mode scales"},
      {"com.microsoft:GridSample", import_grid_sample, "align_corners mode padding_mode"},
  };
}

}  // namespace opfit::onnx::importing
