#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/common/masked_slice.h"
#include "formats/common/movement_converters.h"
#include "formats/tflite/import/operands.h"
#include "support/lists.h"

namespace opfit::tflite::importing {
namespace {

Outcome import_reshape(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Value given = n.optional_input(1);
  if (!given || given.rank() != 1 || given.dtype() != DType::int32) {
    const Ints sizes = n.attributes.integers("new_shape", {});
    return b.reshape(x, sizes == Ints{0} ? Shape() : to_shape(sizes));  // old files write a scalar's shape as [0]
  }
  return reshape_by(b, x, given);
}

Outcome import_squeeze(Builder& b, const Node& n) {
  const Value x = n.input(0);
  Ints axes = n.attributes.integers("squeeze_dims", {});
  if (!axes.empty()) return b.squeeze(x, axes);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) axes.push_back(axis);
  }
  if (!x.type().is_static() && x.rank() - std::ssize(axes) != n.output().rank()) {
    return refuse("it names no axes, and which of {} are 1 shows only at run time", x.shape());
  }
  return b.squeeze(x, axes);
}

// The kernel rescales uint8 inputs to the output's scale. For other dtypes it requires equal scales.
Values rescaled_inputs(Builder& b, const Node& n) {
  Values parts;
  for (size_t i = 0; i < n.inputs.size(); ++i) {
    const bool rescales = n.input(i).is_quantized() && n.output().is_quantized();
    parts.push_back(rescales ? b.convert(n.input(i), n.output().encoding()) : stored_input(b, n, i));
  }
  return parts;
}

Outcome import_concatenation(Builder& b, const Node& n) {
  Values parts = rescaled_inputs(b, n);
  for (Value& part : parts) part = b.with_rank(part, std::max(part.rank(), 1));
  return fused(b, n, b.concat(parts, static_cast<int>(n.attributes.integer("axis"))));
}

Outcome import_pack(Builder& b, const Node& n) {
  return b.stack(rescaled_inputs(b, n), static_cast<int>(n.attributes.integer("axis")));
}

Outcome import_unpack(Builder& b, const Node& n) {
  const int axis = resolve_axis(n.attributes.integer("axis"), n.input(0).rank());
  Values parts = b.split(n.input(0), axis, Shape(n.outputs.size(), 1));
  for (Value& part : parts) part = b.squeeze(part, {axis});
  return parts;
}

Outcome import_split(Builder& b, const Node& n) {
  const Value x = n.input(1);
  const int axis = axis_operand(n, 0, x.rank());
  return b.split(x, axis, Shape(n.outputs.size(), floor_div(x.dim(axis), std::ssize(n.outputs))));
}

Outcome import_strided_slice(Builder& b, const Node& n) {
  const Attributes& options = n.attributes;
  MaskedSlice items{.begins = b.to_dims(n.input(1)),
                    .ends = b.to_dims(n.input(2)),
                    .steps = constant_ints(n, 3),
                    .open_begins = options.integer("begin_mask"),
                    .open_ends = options.integer("end_mask"),
                    .ellipsis = options.integer("ellipsis_mask"),
                    .new_axes = options.integer("new_axis_mask"),
                    .dropped_axes = options.integer("shrink_axis_mask")};
  if (options.flag("offset")) {
    for (size_t i = 0; i < items.ends.size(); ++i)
      items.ends[i] = items.ends[i] + checked_at(items.begins, i, "its begins");
  }
  return masked_slice(b, n.input(0), items);
}

Outcome import_pad(Builder& b, const Node& n) {
  const auto [before, after] = paired_dims(b, n.input(1));
  const Value x = stored_input(b, n, 0);
  return n.optional_input(2) ? pad_with(b, x, before, after, stored_input(b, n, 2)) : b.pad(x, before, after);
}

Outcome import_mirror_pad(Builder& b, const Node& n) {
  const auto [before, after] = paired_dims(b, n.input(1));
  return b.pad(n.input(0), before, after,
               n.attributes.text("mode") == "REFLECT" ? PadMode::reflect : PadMode::symmetric);
}

Outcome import_zeros_like(Builder& b, const Node& n) { return b.full(n.input(0).shape(), 0, n.input(0).dtype()); }

Outcome import_shape(Builder& b, const Node& n) { return b.dims(n.input(0).shape(), n.output().dtype()); }

Outcome import_broadcast_args(Builder& b, const Node& n) {
  return b.dims(broadcast_sizes(b, n.input(0), n.input(1)), n.output().dtype());
}

}  // namespace

OpConverters movement_converters() {
  return {
      {"BROADCAST_ARGS", import_broadcast_args},
      {"BROADCAST_TO", import_broadcast_to},
      {"CONCATENATION", import_concatenation},
      {"EXPAND_DIMS", import_expand_dims},
      {"FILL", import_fill},
      {"MIRROR_PAD", import_mirror_pad},
      {"PACK", import_pack},
      {"PAD", import_pad},
      {"PADV2", import_pad},
      {"RANGE", import_range},
      {"RANK", import_rank},
      {"RESHAPE", import_reshape},
      {"REVERSE_V2", import_reverse},
      {"SHAPE", import_shape},
      {"SLICE", import_slice},
      {"SPLIT", import_split},
      {"SPLIT_V", import_split_v},
      {"SQUEEZE", import_squeeze},
      {"STRIDED_SLICE", import_strided_slice},
      {"TILE", import_tile},
      {"TRANSPOSE", import_transpose},
      {"UNPACK", import_unpack},
      {"ZEROS_LIKE", import_zeros_like},
  };
}

}  // namespace opfit::tflite::importing
