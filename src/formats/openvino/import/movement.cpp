#include <algorithm>

#include "formats/common/masked_slice.h"
#include "formats/openvino/import/converters.h"
#include "support/lists.h"

namespace opfit::openvino {
namespace {

Outcome import_shape_of(Builder& b, const Node& n) {
  return b.dims(n.input(0).shape(), dtype_attribute(n, "output_type"));
}

Outcome import_reshape(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const bool copies_zeros = n.attributes.flag("special_zero");
  if (n.input(1).rank() == 0) return b.reshape(x, {});
  Shape shape = b.to_dims(n.input(1));
  if (std::any_of(shape.begin(), shape.end(), [](Dim size) { return size.is_symbol() && size.low() < 0; })) {
    return b.reshape(x, b.to_dims(resolved_pattern(b, x, n.input(1), copies_zeros), true));
  }
  for (size_t axis = 0; copies_zeros && axis < shape.size(); ++axis) {
    if (shape[axis] == 0) shape[axis] = checked_at(x.shape(), axis, "its input's shape");
  }
  return b.reshape(x, shape);
}

Outcome import_squeeze(Builder& b, const Node& n) {
  const Value x = n.input(0);
  Ints axes = n.optional_input(1) ? axes_input(n, 1) : Ints();
  if (axes.empty()) {
    require(x.type().is_static(), "it names no axes, and {} has sizes that may or may not be 1", x.shape());
    axes = axis_range(0, x.rank());
  }
  std::erase_if(axes, [&](int64_t axis) { return !may_equal(x.shape()[axis], 1); });
  const bool is_unsure = std::any_of(axes.begin(), axes.end(), [&](int64_t axis) { return x.shape()[axis] != 1; });
  if (is_unsure && n.attributes.flag("allow_axis_skip")) {
    return refuse("with allow_axis_skip, the rank of the result depends on a size that is not fixed");
  }
  return b.squeeze(x, axes);
}

Outcome import_unsqueeze(Builder& b, const Node& n) { return b.unsqueeze(n.input(0), fixed_ints(n.input(1))); }

Outcome import_transpose(Builder& b, const Node& n) {
  Ints order = resolve_axes(fixed_ints(n.input(1)), n.input(0).rank());
  if (order.empty()) {
    order = axis_range(0, n.input(0).rank());
    std::reverse(order.begin(), order.end());
  }
  return b.transpose(n.input(0), Perm(order));
}

Outcome import_concat(Builder& b, const Node& n) {
  return b.concat(n.inputs, resolve_axis(n.attributes.integer("axis"), n.input(0).rank()));
}

Outcome import_split(Builder& b, const Node& n) {
  const int axis = axis_input(n, 1);
  const int64_t parts = positive_attribute(n, "num_splits");
  require(parts == std::ssize(n.outputs), "num_splits is {}, but it has {} outputs", parts, n.outputs.size());
  return b.split(n.input(0), axis, Shape(parts, floor_div(n.input(0).dim(axis), parts)));
}

Outcome import_variadic_split(Builder& b, const Node& n) {
  const int axis = axis_input(n, 1);
  Shape sizes = b.to_dims(n.input(2), true);
  if (const auto open = std::find(sizes.begin(), sizes.end(), Dim(-1)); open != sizes.end()) {
    Dim rest = n.input(0).dim(axis) - 1;
    for (const Dim size : sizes) rest = rest - size;
    *open = rest;
  }
  return b.split(n.input(0), axis, sizes);
}

// `first` is the input that holds the starts; the stops, steps and axes follow it.
Slice slice_of(Builder& b, const Node& n, size_t first) {
  const Value x = n.input(0);
  const Shape starts = b.to_dims(n.input(first));
  const Shape stops = b.to_dims(n.input(first + 1));
  const Ints steps = fixed_ints(n.input(first + 2));
  const Ints axes = n.optional_input(first + 3) ? fixed_ints(n.input(first + 3)) : axis_range(0, std::ssize(starts));
  Slice op = Slice::whole(x.shape());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = resolve_axis(axes[i], x.rank());
    // The largest int32 also means "to the end".
    const Dim stop = checked_at(stops, i, "its stops");
    const bool is_open = checked_at(steps, i, "its steps") > 0 ? stop.low() >= highest(DType::int32)
                                                               : stop.high() <= -highest(DType::int32);
    op.ranges[axis] = Range::resolve(checked_at(starts, i, "its starts"), is_open ? std::nullopt : std::optional(stop),
                                     steps[i], x.dim(axis));
  }
  return op;
}

Outcome import_slice(Builder& b, const Node& n) { return b.add(slice_of(b, n, 1), n.input(0)); }

Outcome import_slice_scatter(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value places = b.add(slice_of(b, n, 2), b.reshape(b.iota(x.type().count()), x.shape()));
  const Dim count = places.type().count();
  const Values inputs{b.reshape(x, {x.type().count()}), b.reshape(places, {count, 1}), b.reshape(n.input(1), {count})};
  return b.reshape(b.add(ScatterND{}, inputs), x.shape());
}

Outcome import_strided_slice(Builder& b, const Node& n) {
  const auto mask = [&](const char* name) {
    const Ints flags = n.attributes.integers(name, {});
    int64_t bits = 0;
    for (size_t i = 0; i < std::min<size_t>(flags.size(), 32); ++i) bits |= int64_t{flags[i] != 0} << i;
    return bits;
  };
  MaskedSlice items{.begins = b.to_dims(n.input(1)),
                    .ends = b.to_dims(n.input(2)),
                    .open_begins = mask("begin_mask"),
                    .open_ends = mask("end_mask"),
                    .ellipsis = mask("ellipsis_mask"),
                    .new_axes = mask("new_axis_mask"),
                    .dropped_axes = mask("shrink_axis_mask")};
  const Ints steps = n.optional_input(3) ? fixed_ints(n.input(3)) : Ints(items.begins.size(), 1);
  for (size_t i = 0; i < items.begins.size(); ++i) {
    const bool is_index = i < 32 && (items.dropped_axes >> i & 1) != 0;  // with begin_mask it is 0, whatever the step
    items.steps.push_back(is_index ? 1 : checked_at(steps, i, "its steps"));
  }
  return masked_slice(b, n.input(0), items);
}

Outcome import_pad(Builder& b, const Node& n) {
  const auto mode = static_cast<PadMode>(choice(n, "pad_mode", {"constant", "reflect", "symmetric", "edge"}));
  const Value x = n.input(0);
  const Shape before = b.to_dims(n.input(1));
  const Shape after = b.to_dims(n.input(2));
  const Value filler = mode == PadMode::constant ? n.optional_input(3) : Value();
  if (filler && !known_scalar(filler)) return pad_with(b, x, before, after, filler);
  // With amounts of both signs, OpenVINO pads first and crops afterwards. The order affects what is mirrored.
  const auto part = [](Shape amounts, Dim (*bound)(Dim, Dim)) {
    for (Dim& amount : amounts) amount = bound(amount, 0);
    return amounts;
  };
  const Value grown = b.pad(x, part(before, max), part(after, max), mode, filler ? fixed_number(filler) : 0);
  return b.pad(grown, part(before, min), part(after, min));
}

Outcome import_broadcast(Builder& b, const Node& n) {
  Value x = n.input(0);
  const Shape shape = b.to_dims(n.input(1), true);
  const size_t mode = choice(n, "mode", {"numpy", "bidirectional", "explicit", "none"});
  if (mode == 1) return b.broadcast_to(x, shape);
  if (mode >= 2) {
    Shape placed(shape.size(), 1);
    const Ints axes = fixed_ints(n.input(2));
    for (int axis = 0; axis < x.rank(); ++axis)
      checked_at(placed, checked_at(axes, axis, "its axes mapping"), "its target shape") = x.dim(axis);
    x = b.reshape(x, placed);
  }
  return b.add(Broadcast{shape}, b.with_rank(x, static_cast<int>(shape.size())));
}

Outcome import_tile(Builder& b, const Node& n) {
  Shape repeats = b.to_dims(n.input(1), true);
  const Value x = b.with_rank(n.input(0), std::max(n.input(0).rank(), static_cast<int>(repeats.size())));
  repeats.insert(repeats.begin(), x.rank() - repeats.size(), 1);
  return b.add(Tile{repeats}, x);
}

Outcome import_range(Builder& b, const Node& n) {
  const DType dtype = n.version < 4 ? n.input(0).dtype() : dtype_attribute(n, "output_type");
  const auto operand = [&](size_t index, DType as) { return b.cast(b.reshape(n.input(index), {}), as); };
  const Value start = operand(0, dtype);
  const Value step = operand(2, dtype);
  Dim count;
  if (is_integer(dtype) && step.is_constant()) {
    const Dim first = single_dim(b, start);
    const Dim distance = single_dim(b, operand(1, dtype)) - first;
    const Dim stride = fixed_int(step);
    count = max(stride.low() > 0 ? ceil_div(distance, stride) : ceil_div(-distance, -stride), 0);
  } else {
    // OpenVINO computes the length in float64. Some targets lack float64, so it is used only where this folds to a
    // constant.
    const bool is_fixed = std::all_of(n.inputs.begin(), n.inputs.end(), [](Value x) { return x.is_constant(); });
    const auto real = [&](size_t index) {
      return b.cast(operand(index, dtype), is_fixed ? DType::float64 : DType::float32);
    };
    const Value steps = b.unary(UnaryFn::ceil, b.divide(b.minus(real(1), real(0)), real(2)));
    count = single_size(b, b.maximum(b.cast(steps, DType::int64), 0));
  }
  const Value positions = b.cast(b.iota(count), dtype);
  const Value offsets = known_scalar(step) == 1 ? positions : b.times(positions, step);
  return known_scalar(start) == 0 ? offsets : b.plus(offsets, start);
}

Outcome import_eye(Builder& b, const Node& n) {
  const Value rows = b.unsqueeze(b.iota(single_size(b, n.input(0))), {1});
  const Value columns = b.iota(single_size(b, n.input(1)));
  const Value diagonal = b.cast(b.reshape(n.input(2), {}), DType::int64);
  const Value eye = b.cast(b.equal(b.plus(rows, diagonal), columns), dtype_attribute(n, "output_type"));
  Shape shape = n.optional_input(3) ? b.to_dims(n.input(3), true) : Shape();
  shape.insert(shape.end(), eye.shape().begin(), eye.shape().end());
  return b.broadcast_to(eye, shape);
}

}  // namespace

OpConverters movement_converters() {
  return {{"Broadcast", import_broadcast},
          {"Concat", import_concat},
          {"Eye", import_eye},
          {"Pad", import_pad},
          {"Range", import_range},
          {"Reshape", import_reshape},
          {"ShapeOf", import_shape_of},
          {"Slice", import_slice},
          {"SliceScatter", import_slice_scatter},
          {"Split", import_split},
          {"Squeeze", import_squeeze},
          {"StridedSlice", import_strided_slice},
          {"Tile", import_tile},
          {"Transpose", import_transpose},
          {"Unsqueeze", import_unsqueeze},
          {"VariadicSplit", import_variadic_split}};
}

}  // namespace opfit::openvino
