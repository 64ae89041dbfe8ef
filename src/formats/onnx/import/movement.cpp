#include <algorithm>
#include <array>

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"
#include "support/limits.h"
#include "support/lists.h"

namespace opfit::onnx::importing {
namespace {

// The shape of a Reshape whose pattern is computed at run time. Any unknown entry may turn out to be 0 or -1, so the
// graph must resolve those itself.
Shape resolved_at_run_time(Builder& b, Value x, Value wanted, bool zero_copies) {
  const Value sizes = resolved_pattern(b, x, wanted, zero_copies);

  Shape shape;
  for (const Value part : concatenated_parts(wanted)) {
    const std::optional<Shape> known = known_dims(part);
    for (int64_t i = 0; i < part.dim(0).value(); ++i) {
      const Dim position = std::ssize(shape);
      shape.push_back(known && checked_at(*known, i, "its shape").low() > 0
                          ? known->at(i)
                          : single_size(b, b.slice(sizes, 0, position, 1)));
    }
  }
  return shape;
}

Outcome import_reshape(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value wanted = n.input(1);
  require_rank(wanted, 1);
  require(wanted.dim(0).is_known() && wanted.dim(0).value() <= limits::kRank,
          "the new shape has {} entries; their number must be fixed, and at most {}", wanted.dim(0), limits::kRank);
  const bool zero_copies = !n.attributes.flag("allowzero");
  std::optional<Shape> shape = known_dims(wanted);
  if (!shape) return b.reshape(x, resolved_at_run_time(b, x, wanted, zero_copies));
  for (int axis = 0; axis < std::ssize(*shape); ++axis) {
    if (zero_copies && (*shape)[axis] == 0) (*shape)[axis] = x.dim(axis);
  }
  return b.reshape(x, *shape);
}

Outcome import_flatten(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const int axis = n.attributes.integer("axis", 1) == x.rank() ? x.rank() : axis_attribute(n, 1);
  return b.reshape(x, {product(part_of(x.shape(), 0, axis)), product(part_of(x.shape(), axis, x.rank()))});
}

Outcome import_squeeze(Builder& b, const Node& n) {
  const Value x = n.input(0);
  Ints axes = listed(n, "axes", 1).value_or(Ints());
  if (!axes.empty()) return b.squeeze(x, sorted_axes(axes, x.rank()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::optional<bool> is_one = is_equal(x.dim(axis), 1);
    if (!is_one) return refuse("with no axes, its rank depends on whether {} is 1; fix that with --shape", x.dim(axis));
    if (*is_one) axes.push_back(axis);
  }
  return b.squeeze(x, axes);
}

Outcome import_unsqueeze(Builder& b, const Node& n) {
  const Ints axes = listed(n, "axes", 1).value_or(Ints());
  return b.unsqueeze(n.input(0), sorted_axes(axes, n.input(0).rank() + static_cast<int>(axes.size())));
}

Outcome import_transpose(Builder& b, const Node& n) {
  const Value x = n.input(0);
  Ints reversed = axis_range(0, x.rank());
  std::reverse(reversed.begin(), reversed.end());
  const Perm perm(n.attributes.integers("perm", reversed));
  require_rank(x, perm.rank());
  return b.transpose(x, perm);
}

Outcome import_concat(Builder& b, const Node& n) {
  Values parts;
  for (size_t i = 0; i < n.inputs.size(); ++i) {
    // PyTorch allows an empty 1-D tensor to be concatenated with tensors of any rank.
    if (n.input(i).shape() != Shape{0}) parts.push_back(n.input(i));
  }
  if (parts.empty()) return n.input(0);
  for (const Value part : parts) require_rank(part, parts[0].rank());
  return b.concat(parts, resolve_axis(n.attributes.integer("axis"), parts[0].rank()));
}

Outcome import_split(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const int axis = axis_attribute(n, 0);
  const int64_t count = std::ssize(n.outputs);
  require(n.attributes.integer("num_outputs", count) == count, "num_outputs is not the number of outputs, {}", count);
  Shape sizes = given_input(n, 1) ? sizes_in(b, n.input(1)) : to_shape(n.attributes.integers("split", {}));
  if (sizes.empty()) sizes = split_sizes(x.dim(axis), ceil_div(x.dim(axis), count), count);
  require(std::ssize(sizes) == count, "it has {} sizes for {} outputs", sizes.size(), count);
  return b.split(x, axis, sizes);
}

// Resolves ONNX's bounds for one axis. Exporters write a huge number to mean that there is no bound.
Range slice_range(Dim start, Dim end, int64_t step, Dim size) {
  const int64_t huge = highest(DType::int32);
  require(step != 0, "a step is 0");
  step = std::clamp(step, -huge, huge);
  const auto bound = [&](Dim given, bool open_above) -> std::optional<Dim> {
    if (!given.is_known()) return given;
    if (!size.is_known() && (open_above ? given.value() >= huge : given.value() <= -huge)) return std::nullopt;
    return std::clamp(given.value(), -huge * huge, huge * huge);
  };
  // With a negative step, ONNX clamps a start before the first element to that element. NumPy would select nothing.
  if (step < 0 && start.is_known() && start.value() < -1) start = max(std::max(start.value(), -huge * huge) + size, 0);
  // ONNX Runtime reads the largest int32 or int64 as "to the end", whatever the sign of the step.
  const bool is_open = end == huge || end == highest(DType::int64);
  return Range::resolve(bound(start, step < 0), is_open ? std::nullopt : bound(end, step > 0), step, size);
}

Outcome import_slice(Builder& b, const Node& n) {
  const Value x = n.input(0);
  Ints steps = given_input(n, 4) ? fixed_ints(n.input(4), "steps") : Ints();
  const bool goes_back = std::any_of(steps.begin(), steps.end(), [](int64_t step) { return step < 0; });
  const auto bounds = [&](std::string_view name, size_t input) {
    if (n.attributes.has(name)) return to_shape(n.attributes.integers(name));
    Shape values;
    for (const Value part : concatenated_parts(n.input(input))) {
      // With a negative step, "to the end" is the lowest integer, which overflows when negated.
      const bool may_overflow = goes_back && !known_dims(part);
      values = joined(std::move(values),
                      b.to_dims(may_overflow ? b.maximum(part, -static_cast<double>(highest(DType::int32))) : part));
    }
    return values;
  };
  const Shape starts = bounds("starts", 1);
  const Shape ends = bounds("ends", 2);
  Ints axes = listed(n, "axes", 3).value_or(Ints());
  if (axes.empty()) axes = axis_range(0, std::ssize(starts));
  if (steps.empty()) steps.assign(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "starts, ends, axes and steps differ in length");

  Slice slice = Slice::whole(x.shape());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = resolve_axis(axes[i], x.rank());
    slice.ranges[axis] = slice_range(starts[i], ends[i], steps[i], x.dim(axis));
  }
  return b.add(slice, x);
}

Outcome import_pad(Builder& b, const Node& n) {
  constexpr std::array kModes{PadMode::constant, PadMode::reflect, PadMode::edge, PadMode::wrap};
  const Value x = n.input(0);
  const PadMode mode = kModes.at(choice(n, "mode", {"constant", "reflect", "edge", "wrap"}));
  const Shape pads = n.attributes.has("pads") ? to_shape(n.attributes.integers("pads")) : b.to_dims(n.input(1));
  const Ints axes =
      given_input(n, 3) ? resolve_axes(fixed_ints(n.input(3), "axes"), x.rank()) : axis_range(0, x.rank());
  require(pads.size() == 2 * axes.size(), "{}: it has {} pads for {} axes", kInvalid, pads.size(), axes.size());
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[i + axes.size()];
  }

  const Value fill = mode == PadMode::constant ? given_input(n, 2) : Value();
  const std::optional<double> value = fill ? known_scalar(fill) : n.attributes.number("value", 0);
  return value ? b.pad(x, before, after, mode, *value) : pad_with(b, x, before, after, fill);
}

Outcome import_center_crop_pad(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Ints axes = resolve_axes(n.attributes.integers("axes", axis_range(0, x.rank())), x.rank());
  const Shape sizes = sizes_in(b, n.input(1));
  require(sizes.size() == axes.size(), "it has {} sizes for {} axes", sizes.size(), axes.size());
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x.dim(static_cast<int>(axes[i]));
    before[axes[i]] = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
    after[axes[i]] = growth - before[axes[i]];
  }
  return b.pad(x, before, after);
}

// The experimental Crop op, since removed from ONNX. `border` is left, top, right, bottom. `scale`, if given, is the
// height and width to keep.
Outcome import_crop(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_rank(x, 4);
  const Shape border = to_shape(n.attributes.integers("border"));
  require(border.size() == 4, "border has {} entries, not 4", border.size());
  Shape sizes = to_shape(n.attributes.integers("scale", {}));
  if (sizes.empty()) sizes = {x.dim(2) - border[1] - border[3], x.dim(3) - border[0] - border[2]};
  require(sizes.size() == 2, "scale has {} entries, not 2", sizes.size());
  return b.add(Slice{{Range::whole(x.dim(0)), Range::whole(x.dim(1)), {border[1], sizes[0]}, {border[0], sizes[1]}}},
               x);
}

Outcome import_expand(Builder& b, const Node& n) { return b.broadcast_to(n.input(0), sizes_in(b, n.input(1))); }

Outcome import_tile(Builder& b, const Node& n) { return b.add(Tile{sizes_in(b, n.input(1))}, n.input(0)); }

template <class BlockOp>
Outcome import_blocks(Builder& b, const Node& n) {
  const BlockOrder order = choice(n, "mode", {"DCR", "CRD"}) == 0 ? BlockOrder::dcr : BlockOrder::crd;
  return b.add(BlockOp{.block = positive_attribute(n, "blocksize"), .order = order}, n.input(0));
}

Outcome import_trilu(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_least_rank(x, 2);
  Value diagonal = positions(b, x.dim(-2), 0, 2);
  if (const Value k = given_input(n, 1)) diagonal = b.plus(diagonal, b.reshape(k, {}));
  const Value column = positions(b, x.dim(-1), 1, 2);
  return b.select(n.attributes.flag("upper", true) ? b.less_equal(diagonal, column) : b.less_equal(column, diagonal), x,
                  0);
}

}  // namespace

Shape split_sizes(Dim size, Dim piece, int64_t count) {
  require(count > 0 && count <= limits::kUnrolledSteps, "it makes {} pieces; 1 to {} are allowed", count,
          limits::kUnrolledSteps);
  Shape sizes(count, piece);
  sizes.back() = size - piece * (count - 1);
  return sizes;
}

CheckedConverters movement_ops() {
  return {
      {"CenterCropPad", import_center_crop_pad, "axes"},
      {"Concat", import_concat, "axis"},
      {"Crop", import_crop, "border scale"},
      {"DepthToSpace", import_blocks<DepthToSpace>, "blocksize mode"},
      {"Expand", import_expand},
      {"Flatten", import_flatten, "axis"},
      {"Pad", import_pad, "mode pads value"},
      {"Reshape", import_reshape, "allowzero"},
      {"Slice", import_slice, "axes ends starts"},
      {"SpaceToDepth", import_blocks<SpaceToDepth>, "blocksize mode"},
      {"Split", import_split, "axis num_outputs split"},
      {"Squeeze", import_squeeze, "axes"},
      {"Tile", import_tile},
      {"Transpose", import_transpose, "perm"},
      {"Trilu", import_trilu, "upper"},
      {"Unsqueeze", import_unsqueeze, "axes"},
      {"com.microsoft:Trilu", import_trilu, "upper"},
  };
}

}  // namespace opfit::onnx::importing
