#include <algorithm>
#include <set>

#include "formats/common/arrays.h"
#include "formats/common/masked_slice.h"
#include "formats/common/movement_converters.h"
#include "formats/tensorflow/import/families.h"
#include "support/limits.h"
#include "support/lists.h"

namespace opfit::tensorflow::importing {
namespace {

Outcome import_reshape(Builder& b, const Node& n) { return reshape_by(b, n.input(0), n.input(1)); }

Outcome import_squeeze(Builder& b, const Node& n) {
  const Value x = n.input(0);
  Ints axes = n.attributes.integers("squeeze_dims", {});
  if (!axes.empty()) return b.squeeze(x, axes);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) {
      axes.push_back(axis);
    } else if (!x.dim(axis).is_known() && x.dim(axis).low() <= 1) {
      return refuse("it names no axes, and which of {} are 1 shows only at run time; fix the sizes with --shape",
                    x.shape());
    }
  }
  return b.squeeze(x, axes);
}

template <bool AxisFirst>
Outcome import_concat(Builder& b, const Node& n) {
  require(n.inputs.size() > 1, "there is nothing to join");
  const Values parts(n.inputs.begin() + (AxisFirst ? 1 : 0), n.inputs.end() - (AxisFirst ? 0 : 1));
  return b.concat(parts, axis_operand(n, AxisFirst ? 0 : parts.size(), parts[0].rank()));
}

Outcome import_pack(Builder& b, const Node& n) {
  return b.stack(n.inputs, resolve_axis(n.attributes.integer("axis", 0), n.input(0).rank() + 1));
}

// How many outputs an attribute declares.
int64_t part_count(const Node& n, std::string_view name) {
  const int64_t count = n.attributes.integer(name);
  require(count > 0 && count <= limits::kNodes, "its {} is {}", name, count);
  return count;
}

Outcome import_unpack(Builder& b, const Node& n) {
  const int axis = resolve_axis(n.attributes.integer("axis", 0), n.input(0).rank());
  Values parts = b.split(n.input(0), axis, Shape(part_count(n, "num"), 1));
  for (Value& part : parts) part = b.squeeze(part, {axis});
  return parts;
}

Outcome import_split(Builder& b, const Node& n) {
  const Value x = n.input(1);
  const int axis = axis_operand(n, 0, x.rank());
  const int64_t count = part_count(n, "num_split");
  return b.split(x, axis, Shape(count, floor_div(x.dim(axis), count)));
}

Value strided_slice(Builder& b, const Node& n, Value x) {
  const auto mask = [&](std::string_view name) { return n.attributes.integer(name, 0); };
  // Unlike LiteRT, TensorFlow reads a single index even where begin_mask is set.
  return masked_slice(b, x,
                      {.begins = b.to_dims(n.input(1)),
                       .ends = b.to_dims(n.input(2)),
                       .steps = constant_ints(n, 3),
                       .open_begins = mask("begin_mask") & ~mask("shrink_axis_mask"),
                       .open_ends = mask("end_mask"),
                       .ellipsis = mask("ellipsis_mask"),
                       .new_axes = mask("new_axis_mask"),
                       .dropped_axes = mask("shrink_axis_mask")});
}

Outcome import_strided_slice(Builder& b, const Node& n) { return strided_slice(b, n, n.input(0)); }

// The same slice of the elements' numbers tells where the new values go.
Outcome import_strided_slice_update(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value places = strided_slice(b, n, b.reshape(b.iota(x.type().count(), DType::int32), x.shape()));
  const Dim count = places.type().count();
  const Value updates = b.reshape(b.broadcast_to(n.input(4), places.shape()), {count});
  return b.reshape(b.add(ScatterND{}, {b.reshape(x, {x.type().count()}), b.reshape(places, {count, 1}), updates}),
                   x.shape());
}

Outcome import_pad(Builder& b, const Node& n) {
  const auto [before, after] = paired_dims(b, n.input(1));
  return n.optional_input(2) ? pad_with(b, n.input(0), before, after, n.input(2)) : b.pad(n.input(0), before, after);
}

Outcome import_mirror_pad(Builder& b, const Node& n) {
  const auto [before, after] = paired_dims(b, n.input(1));
  return b.pad(n.input(0), before, after, mirror_mode(n));
}

Outcome import_roll(Builder& b, const Node& n) {
  Value x = n.input(0);
  const Shape shifts = b.to_dims(n.input(1));
  const Ints axes = constant_ints(n, 2);
  for (size_t i = 0; i < axes.size(); ++i) {
    x = rolled(b, x, resolve_axis(axes[i], x.rank()), checked_at(shifts, i, "its shifts"));
  }
  return x;
}

template <int Number>
Outcome import_full_like(Builder& b, const Node& n) {
  return b.full(n.input(0).shape(), Number, n.input(0).dtype());
}

Outcome import_shapes(Builder& b, const Node& n) {
  Values shapes;
  for (const Value x : n.inputs) shapes.push_back(b.dims(x.shape(), type_attribute(n, "out_type", DType::int32)));
  return shapes;
}

Outcome import_size(Builder& b, const Node& n) {
  return b.dim(n.input(0).type().count(), type_attribute(n, "out_type", DType::int32));
}

Outcome import_broadcast_args(Builder& b, const Node& n) {
  return b.dims(broadcast_sizes(b, n.input(0), n.input(1)), n.input(0).dtype());
}

Outcome import_lin_space(Builder& b, const Node& n) {
  const Value start = n.input(0);
  const Dim count = single_size(b, n.input(2));
  const Value step = b.divide(b.minus(n.input(1), start), b.dim(max(count - 1, 1), start.dtype()));
  return b.plus(b.times(b.cast(b.iota(count, DType::int32), start.dtype()), step), start);
}

Outcome import_invert_permutation(Builder& b, const Node& n) {
  return b.ints(Perm(constant_ints(n, 0)).inverse().axes(), n.input(0).dtype());
}

// The tensordot of TensorFlow 1 finds its free axes with this op.
Outcome import_list_diff(Builder& b, const Node& n) {
  if (!is_integer(n.input(0).dtype())) return refuse("it is supported only on constant integers");
  const Ints all = constant_ints(n, 0);
  const Ints listed = constant_ints(n, 1);
  const std::set<int64_t> removed(listed.begin(), listed.end());
  Ints kept;
  Ints places;
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    if (removed.contains(all[i])) continue;
    kept.push_back(all[i]);
    places.push_back(i);
  }
  return Values{b.ints(kept, n.input(0).dtype()), b.ints(places, type_attribute(n, "out_idx", DType::int32))};
}

}  // namespace

CheckedConverters movement_converters() {
  constexpr std::string_view kMasks = "Index begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask";
  return {
      {"BroadcastArgs", import_broadcast_args},
      {"BroadcastTo", import_broadcast_to},
      {"Concat", import_concat<true>},
      {"ConcatV2", import_concat<false>},
      {"ExpandDims", import_expand_dims},
      {"Fill", import_fill, "index_type"},
      {"InvertPermutation", import_invert_permutation},
      {"LinSpace", import_lin_space},
      {"ListDiff", import_list_diff, "out_idx"},
      {"MirrorPad", import_mirror_pad, "mode"},
      {"OnesLike", import_full_like<1>},
      {"Pack", import_pack, "axis"},
      {"Pad", import_pad},
      {"PadV2", import_pad},
      {"Range", import_range},
      {"Rank", import_rank},
      {"Reshape", import_reshape},
      {"ReverseV2", import_reverse},
      {"Roll", import_roll},
      {"Shape", import_shapes, "out_type"},
      {"ShapeN", import_shapes, "out_type"},
      {"Size", import_size, "out_type"},
      {"Slice", import_slice, "Index"},
      {"Split", import_split, "num_split"},
      {"SplitV", import_split_v, "num_split"},
      {"Squeeze", import_squeeze, "squeeze_dims"},
      {"StridedSlice", import_strided_slice, kMasks},
      {"TensorStridedSliceUpdate", import_strided_slice_update, kMasks},
      {"Tile", import_tile},
      {"Transpose", import_transpose},
      {"Unpack", import_unpack, "axis num"},
      {"ZerosLike", import_full_like<0>},
  };
}

}  // namespace opfit::tensorflow::importing
