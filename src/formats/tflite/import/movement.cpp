#include <algorithm>
#include <bit>

#include "formats/common/arrays.h"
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
  Shape shape = b.to_dims(given);
  const bool has_open_size = std::count(shape.begin(), shape.end(), Dim(-1)) > 0;
  Dim others = 1;
  for (const Dim size : shape) others = others * max(size, 1);
  for (Dim& size : shape) {
    if (!size.is_known() && !has_open_size) size = or_rest(size, floor_div(x.type().count(), others));
  }
  return b.reshape(x, shape);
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

Outcome import_expand_dims(Builder& b, const Node& n) {
  return b.unsqueeze(n.input(0), {axis_operand(n, 1, n.input(0).rank() + 1)});
}

Outcome import_transpose(Builder& b, const Node& n) {
  return b.transpose(n.input(0), Perm(resolve_axes(constant_ints(n, 1), n.input(0).rank())));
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

Outcome import_split_v(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const int axis = axis_operand(n, 2, x.rank());
  Shape sizes = b.to_dims(n.input(1));
  Dim rest = x.dim(axis);
  for (const Dim size : sizes) rest = rest - max(size, 0);
  for (Dim& size : sizes) size = or_rest(size, rest);
  return b.split(x, axis, sizes);
}

Outcome import_slice(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Shape begins = b.to_dims(n.input(1), true);
  const Shape sizes = b.to_dims(n.input(2));
  Slice op;
  for (int axis = 0; axis < x.rank(); ++axis) {
    op.ranges.push_back(
        {checked_at(begins, axis, "its begins"),
         or_rest(checked_at(sizes, axis, "its sizes"), x.dim(axis) - checked_at(begins, axis, "its begins"))});
  }
  return b.add(op, x);
}

Outcome import_strided_slice(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Shape begins = b.to_dims(n.input(1));
  const Shape ends = b.to_dims(n.input(2));
  const Ints steps = constant_ints(n, 3);
  if (steps.size() >= 32) return refuse("it has {} strides", steps.size());
  const auto mask = [&](const char* name) {
    return static_cast<uint32_t>(n.attributes.integer(name)) & ((1U << steps.size()) - 1);
  };
  const uint32_t ellipsis = mask("ellipsis_mask");
  const uint32_t new_axes = mask("new_axis_mask") & ~ellipsis;
  if (std::popcount(ellipsis) > 1) return refuse("it has more than one ellipsis");

  Slice op;
  Shape shape;
  const auto keep_whole = [&](int64_t end) {
    while (std::ssize(op.ranges) < end) {
      shape.push_back(checked_at(x.shape(), op.ranges.size(), "its input's shape"));
      op.ranges.push_back(Range::whole(shape.back()));
    }
  };
  for (size_t i = 0; i < steps.size(); ++i) {
    const uint32_t bit = 1U << i;
    if ((ellipsis & bit) != 0) {
      keep_whole(x.rank() - static_cast<int64_t>(steps.size() - i - 1) + std::popcount(new_axes >> i));
    } else if ((new_axes & bit) != 0) {
      shape.push_back(1);
    } else {
      const Dim size = checked_at(x.shape(), op.ranges.size(), "its input's shape");
      const std::optional<Dim> begin =
          (mask("begin_mask") & bit) != 0 ? std::nullopt : std::optional(checked_at(begins, i, "its begins"));
      if ((mask("shrink_axis_mask") & bit) != 0) {
        const Dim index = begin.value_or(steps[i] > 0 ? 0 : -1);
        op.ranges.push_back({index + max(min(-index, 1), 0) * size, 1});
        continue;
      }
      const Dim end = n.attributes.flag("offset")
                          ? checked_at(begins, i, "its begins") + checked_at(ends, i, "its ends")
                          : checked_at(ends, i, "its ends");
      op.ranges.push_back(
          Range::resolve(begin, (mask("end_mask") & bit) != 0 ? std::nullopt : std::optional(end), steps[i], size));
      shape.push_back(op.ranges.back().count);
    }
  }
  keep_whole(x.rank());
  return b.reshape(b.add(op, x), shape);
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

Outcome import_reverse(Builder& b, const Node& n) {
  Value x = n.input(0);
  for (const int64_t axis : resolve_axes(constant_ints(n, 1), x.rank())) x = b.reverse(x, static_cast<int>(axis));
  return x;
}

Outcome import_tile(Builder& b, const Node& n) { return b.add(Tile{b.to_dims(n.input(1), true)}, n.input(0)); }

Outcome import_broadcast_to(Builder& b, const Node& n) {
  return b.broadcast_to(n.input(0), b.to_dims(n.input(1), true));
}

Outcome import_fill(Builder& b, const Node& n) {
  return b.broadcast_to(b.reshape(n.input(1), {}), b.to_dims(n.input(0), true));
}

Outcome import_zeros_like(Builder& b, const Node& n) { return b.full(n.input(0).shape(), 0, n.input(0).dtype()); }

Outcome import_shape(Builder& b, const Node& n) { return b.dims(n.input(0).shape(), n.output().dtype()); }

Outcome import_rank(Builder& b, const Node& n) { return b.dim(n.input(0).rank(), DType::int32); }

Outcome import_broadcast_args(Builder& b, const Node& n) {
  Shape longer = b.to_dims(n.input(0), true);
  Shape shorter = b.to_dims(n.input(1), true);
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  for (size_t i = 0, at = longer.size() - shorter.size(); i < shorter.size(); ++i, ++at) {
    longer[at] = broadcast(longer[at], shorter[i]);
  }
  return b.dims(longer, n.output().dtype());
}

Outcome import_range(Builder& b, const Node& n) {
  const Value start = b.reshape(n.input(0), {});
  const Value limit = b.reshape(n.input(1), {});
  const Value step = b.reshape(n.input(2), {});
  Dim count;
  if (start.is_float()) {
    const Value steps = b.unary(UnaryFn::abs, b.divide(b.minus(limit, start), step));
    count = b.to_dims(b.cast(b.unary(UnaryFn::ceil, steps), DType::int32), true).at(0);
  } else {
    count = max(-floor_div(single_dim(b, start) - single_dim(b, limit), single_dim(b, step)), 0);
  }
  return b.plus(b.times(b.cast(b.iota(count, DType::int32), start.dtype()), step), start);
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
