#include <algorithm>
#include <cmath>

#include "formats/common/nearest.h"
#include "formats/openvino/import/converters.h"
#include "formats/openvino/nearest_cell.h"
#include "support/lists.h"

namespace opfit::openvino {
namespace {

struct Change {
  int axis;
  Dim size;
  std::optional<float> scale;
};

Dim scaled_size(Builder& b, Dim size, float scale) {
  constexpr float kFractions = 256;
  require(scale > 0 && scale < 1e6F, "the scale {} is not supported", scale);
  if (!size.is_known() && scale * kFractions == std::floor(scale * kFractions)) {
    return floor_div(size * static_cast<int64_t>(scale * kFractions), static_cast<int64_t>(kFractions));
  }
  return single_size(b, b.cast(b.times(b.cast(b.dim(size), DType::float32), scale + kScaleSlack), DType::int64));
}

std::vector<Change> changes_of(Builder& b, const Node& n, Value x) {
  const bool by_scales = n.version >= 4 && choice(n, "shape_calculation_mode", {"sizes", "scales"}) == 1;
  const Value axes_input = n.optional_input(n.version >= 11 ? 2 : 3);
  Ints axes = axes_input ? fixed_ints(axes_input) : axis_range(0, x.rank());
  if (n.version < 4) axes = n.attributes.integers("axes");
  const Floats scales = by_scales ? n.input(n.version >= 11 ? 1 : 2).constant().floats() : Floats();
  const Shape sizes = by_scales ? Shape() : b.to_dims(n.input(1), true);

  std::vector<Change> changes;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = resolve_axis(axes[i], x.rank());
    Change change{axis, by_scales ? scaled_size(b, x.dim(axis), checked_at(scales, i, "its scales"))
                                  : checked_at(sizes, i, "its sizes")};
    if (by_scales) change.scale = scales[i];
    if (change.size != x.dim(axis)) changes.push_back(change);
  }
  return changes;
}

// The core Resize treats all but its first two axes as spatial, so two unchanged axes are moved to the front.
Value resize(Builder& b, Resize op, Value x, const std::vector<Change>& changes) {
  if (changes.empty()) return x;
  Ints order = axis_range(0, x.rank());
  for (const Change& change : changes) std::erase(order, change.axis);
  if (order.size() < 2) {
    std::vector<Change> shifted = changes;
    for (Change& change : shifted) ++change.axis;
    return b.squeeze(resize(b, op, b.unsqueeze(x, {0}), shifted), {0});
  }
  order = {order[0], order[1] == 1 ? 1 : order.back()};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == order[0] || axis == order[1]) continue;
    order.push_back(axis);
    const auto change = std::find_if(changes.begin(), changes.end(), [&](const Change& c) { return c.axis == axis; });
    op.sizes.push_back(change == changes.end() ? x.dim(axis) : change->size);
    if (changes[0].scale) op.scales.push_back(change == changes.end() ? 1 : *change->scale);
  }
  const Perm perm(order);
  return b.transpose(resize_as(b, op, b.transpose(x, perm), nearest_cell), perm.inverse());
}

bool shrinks(const Change& change, Value x) {
  if (change.scale) return *change.scale < 1;
  const std::optional<bool> answer = is_less(change.size, x.dim(change.axis));
  require(answer.has_value(), "what it does depends on whether axis {} grows or shrinks, which is not fixed",
          change.axis);
  return *answer;
}

Outcome import_interpolate(Builder& b, const Node& n) {
  Value x = n.input(0);
  const auto margins = [&](std::string_view name) {
    Shape amounts = to_shape(n.attributes.integers(name, {}));
    amounts.resize(x.rank(), 0);
    return amounts;
  };
  x = b.pad(x, margins("pads_begin"), margins("pads_end"));
  const std::vector<Change> changes = changes_of(b, n, x);

  enum Mode : uint8_t { nearest, linear, linear_onnx, cubic, bilinear_pillow, bicubic_pillow };
  const size_t mode =
      choice(n, "mode", {"nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow"});
  Resize op{.sampling = mode == cubic || mode == bicubic_pillow ? Sampling::cubic : Sampling::linear,
            .cubic_a = static_cast<float>(n.attributes.number("cube_coeff", -0.75))};
  if (n.version < 4) {
    op.coordinates = n.attributes.flag("align_corners", true) ? Coordinates::align_corners : Coordinates::asymmetric;
  } else if (mode < bilinear_pillow) {
    constexpr Coordinates kModes[] = {Coordinates::half_pixel, Coordinates::pytorch_half_pixel, Coordinates::asymmetric,
                                      Coordinates::tf_half_pixel_for_nn, Coordinates::align_corners};
    op.coordinates =
        kModes[choice(n, "coordinate_transformation_mode",
                      {"half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"})];
  }
  if (mode != nearest) {
    if (!x.is_float() && (byte_size(x.dtype()) > 1 || mode >= bilinear_pillow)) {
      return refuse("it interpolates {}; opfit supports floats, bytes outside the pillow modes, or the nearest cell",
                    x.dtype());
    }
    const bool may_filter =
        mode >= bilinear_pillow || (mode == linear && n.version >= 4 && n.attributes.flag("antialias"));
    op.antialias = may_filter && std::any_of(changes.begin(), changes.end(), [&](const Change& c) {
                     return !is_less(x.dim(c.axis), c.size).value_or(false);
                   });
    if (op.antialias && mode == linear) return refuse("antialias is supported only in the two pillow modes");
    op.exclude_outside = op.antialias || mode == bicubic_pillow;
    if (x.is_float()) return resize(b, op, x, changes);
    const Value whole = b.unary(UnaryFn::round, resize(b, op, b.cast(x, DType::float32), changes));
    return b.cast(b.clip(whole, static_cast<double>(lowest(x.dtype())), static_cast<double>(highest(x.dtype()))),
                  x.dtype());
  }

  op.sampling = Sampling::nearest;
  constexpr Rounding kModes[] = {Rounding::round_prefer_floor, Rounding::round_prefer_ceil, Rounding::floor,
                                 Rounding::ceil};
  constexpr size_t kSimple = 4;
  const size_t rounding =
      n.version < 4 ? kSimple
                    : choice(n, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"});
  if (rounding != kSimple) {
    op.rounding = kModes[rounding];
    return resize(b, op, x, changes);
  }
  // "simple" rounds up where an axis shrinks, and down where it grows.
  std::vector<Change> smaller;
  std::vector<Change> larger;
  for (const Change& change : changes) (shrinks(change, x) ? smaller : larger).push_back(change);
  op.rounding = Rounding::ceil;
  x = resize(b, op, x, smaller);
  op.rounding = Rounding::floor;
  return resize(b, op, x, larger);
}

}  // namespace

OpConverters resize_converters() { return {{"Interpolate", import_interpolate}}; }

}  // namespace opfit::openvino
