#include <algorithm>

#include "formats/common/lowering_helpers.h"
#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

// Replaces one dynamic size by -1, for RESHAPE to infer. That is safe only if none of the other sizes can be 0.
Shape with_inferred_size(Shape shape) {
  std::optional<size_t> inferred;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_known()) continue;
    Shape others = shape;
    others[axis] = 1;
    if (!std::all_of(others.begin(), others.end(), [](Dim size) { return size.low() > 0; })) continue;
    if (!inferred || !shape[axis].is_symbol()) inferred = axis;
  }
  if (inferred) shape[*inferred] = -1;
  return shape;
}

// Lowers a Reshape that only adds or drops axes of size 1 to EXPAND_DIMS or SQUEEZE. With several dynamic sizes,
// RESHAPE would need its shape computed at run time.
Outcome lower_unit_axes(Lowering& b, const Reshape& op, const Node& n) {
  Value x = n.input(0);
  if (!op.shape.empty() && is_known(with_inferred_size(op.shape))) return Outcome::no_match();
  if (op.shape.empty()) return b.emit("SQUEEZE", {x}, n.output().type(), {{"squeeze_dims", axis_range(0, x.rank())}});
  if (const std::optional<Ints> axes = extra_unit_axes(x.shape(), op.shape)) {
    expect_rank("SQUEEZE", x.rank(), 8);
    return b.emit("SQUEEZE", {x}, n.output().type(), {{"squeeze_dims", *axes}});
  }
  const std::optional<Ints> axes = extra_unit_axes(op.shape, x.shape());
  if (!axes || x.quantization().is_per_axis()) return Outcome::no_match();
  for (const int64_t axis : *axes) {
    Shape shape = x.shape();
    shape.insert(shape.begin() + axis, 1);
    x = b.emit("EXPAND_DIMS", {x, int32_scalar(b, axis)}, x.type().with_shape(shape));
  }
  return x;
}

Outcome lower_reshape(Lowering& b, const Reshape& op, const Node& n) {
  return b.emit("RESHAPE", {n.input(0), int32_list(b, with_inferred_size(op.shape))}, n.output().type());
}

Outcome lower_transpose(Lowering& b, const Transpose& op, const Node& n) {
  expect_one_dtype("TRANSPOSE", n, kMovable);
  expect_rank("TRANSPOSE", op.perm.rank(), 6);
  return b.emit("TRANSPOSE", {n.input(0), b.ints(op.perm.axes(), DType::int32)}, n.output().type());
}

Outcome lower_concat(Lowering& b, const Concat& op, const Node& n) {
  expect_one_dtype("CONCATENATION", n, kMovable);
  Values parts = n.inputs;
  std::erase_if(parts, [&](Value part) { return part.dim(op.axis) == 0; });
  if (parts.size() <= 1) return parts.empty() ? n.input(0) : parts.front();
  return b.emit("CONCATENATION", parts, n.output().type(), {{"axis", op.axis}});
}

Value pad_amounts(Builder& b, const Pad& op) {
  Shape amounts;
  for (size_t axis = 0; axis < op.before.size(); ++axis) {
    amounts.push_back(op.before[axis]);
    amounts.push_back(op.after[axis]);
  }
  return b.reshape(int32_list(b, amounts), {static_cast<int64_t>(op.before.size()), 2});
}

Outcome lower_mirror_pad(Lowering& b, const Pad& op, const Node& n) {
  const Value x = n.input(0);
  const bool reflects = op.mode == PadMode::reflect;
  expect_one_dtype("MIRROR_PAD", n, kNumbers | kBytes | kQuantized);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim amount = max(op.before[axis], op.after[axis]);
    const Dim most = x.dim(axis) - (reflects ? 1 : 0);
    require(amount == 0 || !is_less(most, amount).value_or(false),
            "axis {} is padded by {}; MIRROR_PAD allows at most {}", axis, amount, most);
  }
  return b.emit("MIRROR_PAD", {x, pad_amounts(b, op)}, n.output().type(),
                {{"mode", reflects ? "REFLECT" : "SYMMETRIC"}});
}

Outcome lower_pad(Lowering& b, const Pad& op, const Node& n) {
  if (op.mode == PadMode::reflect || op.mode == PadMode::symmetric) return lower_mirror_pad(b, op, n);
  if (op.mode != PadMode::constant) return refuse("the mode is {}; TFLite pads with a constant or a mirror", op.mode);
  const Value x = n.input(0);
  expect_one_dtype("PAD", n, kNumbers | kBytes | kQuantized);
  expect_rank("PAD", x.rank(), 5);
  if (op.value == 0) return b.emit("PAD", {x, pad_amounts(b, op)}, n.output().type());
  const Tensor filler = x.is_quantized() ? Tensor::scalar(DType::float32, op.value).converted(x.encoding())
                                         : Tensor::scalar(x.dtype(), op.value);
  if (x.is_quantized() && filler.item() == 0) return b.emit("PAD", {x, pad_amounts(b, op)}, n.output().type());
  return b.emit("PADV2", {x, pad_amounts(b, op), b.constant(filler)}, n.output().type());
}

Outcome lower_tile(Lowering& b, const Tile& op, const Node& n) {
  expect_one_dtype("TILE", n, kNumbers | kBool | kBytes | kQBytes);
  return b.emit("TILE", {n.input(0), int32_list(b, op.repeats)}, n.output().type());
}

// The Tile that equals a Broadcast. Nothing if it is known only at run time whether some axis is broadcast.
std::optional<Tile> as_tile(const Broadcast& op, Value x) {
  Tile tile{op.shape};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == op.shape[axis]) {
      tile.repeats[axis] = 1;
    } else if (x.dim(axis) != 1) {
      return std::nullopt;
    }
  }
  return tile;
}

Outcome lower_broadcast_as_tile(Lowering& b, const Broadcast& op, const Node& n) {
  const std::optional<Tile> tile = as_tile(op, n.input(0));
  return tile ? lower_tile(b, *tile, n) : Outcome::no_match();
}

// Prefers TILE if its repeats are constant, since BROADCAST_TO would need the dynamic shape computed at run time.
Outcome lower_dynamic_broadcast_as_tile(Lowering& b, const Broadcast& op, const Node& n) {
  const std::optional<Tile> tile = as_tile(op, n.input(0));
  if (!tile || is_known(op.shape) || !is_known(tile->repeats)) return Outcome::no_match();
  return lower_tile(b, *tile, n);
}

Outcome lower_broadcast(Lowering& b, const Broadcast& op, const Node& n) {
  expect_one_dtype("BROADCAST_TO", n, kMovable);
  expect_rank("BROADCAST_TO", n.output().rank(), 8);
  return b.emit("BROADCAST_TO", {n.input(0), int32_list(b, op.shape)}, n.output().type());
}

template <class Blocks>
Outcome lower_blocks(Lowering& b, const Blocks& op, const Node& n) {
  const std::string_view name = std::is_same_v<Blocks, DepthToSpace> ? "DEPTH_TO_SPACE" : "SPACE_TO_DEPTH";
  expect_image(name, n.input(0), op.channels_last);
  if (op.order != BlockOrder::dcr) return refuse("the channel order is {}; {} has only dcr", op.order, name);
  expect_one_dtype(name, n, kNumbers | kBytes | kQBytes);
  return b.emit(name, {n.input(0)}, n.output().type(), {{"block_size", op.block}});
}

Outcome lower_shape_of(Lowering& b, const ShapeOf& op, const Node& n) {
  const Type sizes = n.output().type().with_dtype(DType::int32);
  return b.cast(b.emit("SHAPE", {n.input(0)}, sizes, {{"out_type", "INT32"}}), op.dtype);
}

Outcome lower_iota(Lowering& b, const Iota& op, const Node& n) {
  const Values bounds{int32_scalar(b, 0), int32_scalar(b, op.count), int32_scalar(b, 1)};
  return b.cast(b.emit("RANGE", bounds, n.output().type().with_dtype(DType::int32)), op.dtype);
}

}  // namespace

LoweringPatterns movement_patterns() {
  return {lowering_pattern<Reshape, lower_unit_axes>(),
          lowering_pattern<Reshape, lower_reshape>(),
          lowering_pattern<Transpose, lower_transpose>(),
          lowering_pattern<Concat, lower_concat>(),
          lowering_pattern<Pad, lower_pad>(),
          lowering_pattern<Tile, lower_tile>(),
          lowering_pattern<Broadcast, lower_dynamic_broadcast_as_tile>(),
          lowering_pattern<Broadcast, lower_broadcast>(),
          lowering_pattern<Broadcast, lower_broadcast_as_tile>(),
          lowering_pattern<DepthToSpace, lower_blocks<DepthToSpace>>(),
          lowering_pattern<SpaceToDepth, lower_blocks<SpaceToDepth>>(),
          lowering_pattern<ShapeOf, lower_shape_of>(),
          lowering_pattern<Iota, lower_iota>()};
}

}  // namespace opfit::tflite::patterns
